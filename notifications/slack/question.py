"""A request's question and its status in Block Kit, for both its card and its modals."""

from typing import Any

from notifications.chat import text
from notifications.slack import blocks
from notifications.slack.blocks import Block
from reviews.models import Request, Revision
from reviews.presentation.text import spelled_out

#: Slack's apps shorten a button's or a menu's label well before its API would refuse it.
_LONGEST_WHOLE_LABEL = 30
_LONGEST_WARNING = 600
_LONGEST_STATUS_LINE = 400


def title_blocks(request: Request) -> list[Block]:
    start = blocks.line(request.title, blocks.LONGEST_HEADER)
    is_whole = start == spelled_out(request.title)
    return [
        blocks.header(start),
        *([] if is_whole else blocks.sections(text.quoted(request.title))),
    ]


def warning_lines(request: Request) -> list[str]:
    """Warnings matter only while someone has still to decide."""
    warnings = request.warnings if request.is_pending else []
    return [f"Warning: {blocks.line(each, _LONGEST_WARNING)}" for each in warnings]


def question_blocks(request: Request, revision: Revision) -> list[Block]:
    """All that a revision's digest covers, with what has been proposed or decided on it."""
    shown = title_blocks(request) + blocks.sections(warning_lines(request))
    for paragraph in text.question_paragraphs(request, revision):
        shown += blocks.sections(paragraph)
    return shown


def status_lines(request: Request, revision: Revision) -> list[str]:
    """The lines are cut, so that they fit in one section whatever the request."""
    return [
        blocks.line(each, _LONGEST_STATUS_LINE) for each in text.status_lines(request, revision)
    ]


def option_labels(options: list[Any]) -> tuple[list[str], list[str]]:
    """A label for each option and, if labels cannot show the options whole, a numbered list."""
    words = [spelled_out(o) if _is_words(o) else text.inline_json(o) for o in options]
    if len(set(words)) == len(words) and all(blocks.size(w) <= _LONGEST_WHOLE_LABEL for w in words):
        return words, []
    listed = [f"{number}. {text.inline_json(option)}" for number, option in enumerate(options, 1)]
    return [blocks.cut(each, blocks.LONGEST_LABEL) for each in listed], listed


def _is_words(value: Any) -> bool:
    return isinstance(value, str) and value == " ".join(value.split()) != ""
