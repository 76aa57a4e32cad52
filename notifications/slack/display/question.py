"""The whole of a question as lines of text. An agent's words cannot pass for another line."""

import re
from collections.abc import Iterator
from typing import Any

from feedback.client.dialects import Item
from feedback.client.documents import same
from feedback.client.wire.requests import ActionDecision, Verdict
from notifications.slack.display import blocks
from notifications.slack.display.blocks import Block
from reviews.models import Request, Revision
from reviews.models.requests import read_actions
from reviews.presentation.attachments import names_and_notes
from reviews.presentation.cards import answers_of
from reviews.presentation.text import json_text, spelled_out

#: Slack's apps shorten a button's or a menu's label well before its API would refuse it.
LONGEST_WHOLE_LABEL = 30

_PLAIN_NAME = re.compile(r"[\w.-]+( [\w.-]+)*")
_LONGEST_INLINE_JSON = 100
_LONGEST_WARNING = 600


def title_blocks(request: Request) -> list[Block]:
    start = blocks.line(request.title, blocks.LONGEST_HEADER)
    is_whole = start == spelled_out(request.title)
    return [blocks.header(start), *([] if is_whole else blocks.sections(quoted(request.title)))]


def warning_lines(request: Request) -> list[str]:
    """They matter only while someone has still to decide."""
    warnings = request.warnings if request.is_pending else []
    return [f"Warning: {blocks.line(each, _LONGEST_WARNING)}" for each in warnings]


def question_blocks(request: Request, revision: Revision) -> list[Block]:
    """All that a revision's digest covers, with what has been proposed or decided on it."""
    verdicts = revision.proposed if request.is_pending else read_actions(request.actions)
    shown = title_blocks(request) + blocks.sections(warning_lines(request))
    for index, item in enumerate(request.form.items):
        verdict = verdicts[index] if verdicts else None
        shown += blocks.sections(_item_lines(request, index, item, verdict))
    return shown + blocks.sections(_footnotes(request, revision))


def item_name(request: Request, index: int) -> str:
    items = request.form.items
    name = _name(str(items[index].name))
    return f"Call {index + 1} of {len(items)}: {name}" if len(items) > 1 else f"Call: {name}"


def option_labels(options: list[Any]) -> tuple[list[str], list[str]]:
    """A label for each option and, if those cannot tell all, a numbered list that does."""
    words = [spelled_out(o) if _is_words(o) else _json(o) for o in options]
    if len(set(words)) == len(words) and all(blocks.size(w) <= LONGEST_WHOLE_LABEL for w in words):
        return words, []
    listed = [f"{number}. {_json(option)}" for number, option in enumerate(options, 1)]
    return [blocks.cut(each, blocks.LONGEST_LABEL) for each in listed], listed


def quoted(text: str) -> list[str]:
    return [f"│ {each}" for each in spelled_out(text).split("\n")]


def _item_lines(
    request: Request, index: int, item: Item, verdict: ActionDecision | None
) -> Iterator[str]:
    if item.name is not None:
        yield item_name(request, index)
        yield from quoted(item.description) if item.description else ()
        edited = verdict.value if verdict and verdict.decision is Verdict.EDIT else item.args
        yield from _arguments(item.args, edited)
    elif isinstance(request.prompt, dict) and request.prompt:
        yield from _arguments(request.prompt, request.prompt)
    elif not isinstance(request.prompt, str):
        yield from _value("• ", request.prompt)
    elif request.prompt != request.title:
        yield from quoted(request.prompt)
    if verdict is not None:
        yield from _verdict_lines(request, verdict)


def _arguments(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    for key in {**before, **after}:
        name = _name(key)
        if key in before and key in after and same(before[key], after[key]):
            yield from _value(f"• {name}: ", before[key])
            continue
        if key in after:
            yield from _value(f"✎ {name}, as edited: ", after[key])
        if key in before:
            fate = "as asked" if key in after else "removed by the edit"
            yield from _value(f"✎ {name}, {fate}: ", before[key])


def _value(label: str, value: Any) -> list[str]:
    if isinstance(value, str) and "\n" in value and value == value.strip():
        return [label.rstrip(), *quoted(value)]
    inline = _json(value)
    if isinstance(value, dict | list) and len(inline) > _LONGEST_INLINE_JSON:
        return [label.rstrip(), *(f"│ {each}" for each in json_text(value).split("\n"))]
    return [label + inline]


def _verdict_lines(request: Request, verdict: ActionDecision) -> Iterator[str]:
    state = "Proposed" if request.is_pending else "Decided"
    if verdict.decision is Verdict.RESPOND:
        yield from _value(f"{state} answer: ", verdict.value)
    elif request.is_pending or len(request.form.items) > 1:
        yield f"{state}: {verdict.decision}"
    if verdict.comment:
        yield from _value("Message to the agent: ", verdict.comment)


def attachment_lines(request: Request) -> list[str]:
    """Files stay in the desk, where its rules on access and erasure hold."""
    named = [f"Attachment: {_json(name)} ({note})" for name, note in names_and_notes(request)]
    return [*named, "Open the console to see attachments."] if request.file_hashes else named


def _footnotes(request: Request, revision: Revision) -> Iterator[str]:
    yield from attachment_lines(request)
    for each in request.links:
        label = f" {_json(each['label'])}" if each.get("label") else ""
        yield f"Link{label}: {_json(each['url'])}"
    if request.requested_by:
        yield f"Requested by {_name(request.requested_by, '@+')}, says the agent."
    if request.is_pending:
        yield from _consequences(request, revision)


def _consequences(request: Request, revision: Revision) -> Iterator[str]:
    if answers := answers_of(request, revision):
        yield answers
    if not request.form.can_refuse:
        yield "This agent has no way to hear a no: rejecting delivers nothing."
    if request.masked:
        yield "The agent keeps the real value of whatever is masked."


def _name(text: str, also: str = "") -> str:
    """Bare if it is only a name, and otherwise in quotes."""
    bare = text.translate(dict.fromkeys(map(ord, also), "_"))
    return text if _PLAIN_NAME.fullmatch(bare) and text == spelled_out(text) else _json(text)


def _is_words(value: Any) -> bool:
    return isinstance(value, str) and value == " ".join(value.split()) != ""


def _json(value: Any) -> str:
    return json_text(value, indent=None)
