"""A request's card. Nothing can be approved from one that does not show the whole question."""

from collections.abc import Iterator

from feedback.client.wire.requests import Verdict
from notifications.slack.display import blocks, modals, question, standing
from notifications.slack.display.blocks import Block, Message
from notifications.slack.payloads import EACH, Target
from reviews.models import Request, Revision
from reviews.presentation.cards import glimpse_of
from reviews.presentation.forms.votes import VoteForm

_MOST_BLOCKS = 50
_HEAVIEST = 9500
_MOST_OPTION_BUTTONS = 10
_MOST_FILES_IN_A_GLIMPSE = 5

_TOO_LONG = "This card shows only part of the question."
_READ_IN_A_MODAL = f"{_TOO_LONG} Read all of it to decide."
_READ_IN_THE_CONSOLE = f"{_TOO_LONG} It is too long for Slack, so read it in the console."


def card_for(request: Request) -> Message:
    revision = request.latest_revision()
    asked = question.question_blocks(request, revision)
    lines = standing.standing_lines(request, revision)
    footer = [*blocks.sections(lines), standing.particulars(request)]
    if request.is_pending:
        candidates = _open_cards(request, VoteForm(request, revision), asked, footer)
    else:
        candidates = _closed_cards(request, asked, footer)
    return Message(_text(request, lines), next(filter(_fits, candidates)))


def _fits(card: list[Block]) -> bool:
    return len(card) <= _MOST_BLOCKS and blocks.weight(card) <= _HEAVIEST


def _text(request: Request, lines: list[str]) -> str:
    state = "Waiting for a decision" if request.is_pending else " · ".join(lines[:2])
    words = blocks.escaped(f"{blocks.line(request.title, 200)}\n{blocks.cut(state, 300)}")
    return f"{words}\n{blocks.link(request.url, 'Open in console')}"


def _open_cards(
    request: Request, form: VoteForm, asked: list[Block], footer: list[Block]
) -> Iterator[list[Block]]:
    """From the best to the one that always fits."""
    always = list(_standing_buttons(request, form.revision))
    if options := _option_blocks(request, form):
        approve = list(_approve_button(request, form))
        yield [*asked, *options, *footer, blocks.actions([*approve, *always])]
    deciding = [*_approve_button(request, form), *_modal_buttons(request, form)]
    yield [*asked, *footer, blocks.actions([*deciding, *always])]
    if form.can_send and modals.can_show(asked):
        reading = [*_read_button(request, form), *_modal_buttons(request, form)]
        ending = [blocks.section(_READ_IN_A_MODAL), *footer, blocks.actions([*reading, *always])]
    else:
        ending = [blocks.section(_READ_IN_THE_CONSOLE), *footer, blocks.actions(always)]
    yield [*_glimpse(request), *ending]
    yield [_glimpse(request)[0], ending[0], ending[-1]]


def _closed_cards(
    request: Request, asked: list[Block], footer: list[Block]
) -> Iterator[list[Block]]:
    console = blocks.context(blocks.marked_up(blocks.link(request.url, "Open in console")))
    yield [*asked, *footer, console]
    yield [*_glimpse(request), blocks.context(_TOO_LONG), *footer, console]
    yield [_glimpse(request)[0], footer[0], console]


def _glimpse(request: Request) -> list[Block]:
    glimpse = glimpse_of(request)
    pairs = (f"• {name}: {value}" if name else f"• {value}" for name, value in glimpse.pairs)
    files = question.attachment_lines(request)[:_MOST_FILES_IN_A_GLIMPSE]
    said = (*question.warning_lines(request), ", ".join(glimpse.tools), *pairs, *files)
    lines = [blocks.line(each, 160) for each in said if each]
    title = blocks.line(request.title, blocks.LONGEST_HEADER)
    return [blocks.header(title), *blocks.sections(lines)]


def _button(label: str, action: str, request: Request, revision: Revision, **more: str) -> Block:
    target = Target(request=request.id, digest=revision.digest)
    return blocks.button(label, action, value=target.model_dump_json(), **more)


def _can_approve(form: VoteForm) -> bool:
    return all(Verdict.APPROVE in item.modes for item in form.items)


def _approve_button(request: Request, form: VoteForm) -> Iterator[Block]:
    if _can_approve(form):
        yield _button("Approve", "approve", request, form.revision, style="primary")


def _read_button(request: Request, form: VoteForm) -> Iterator[Block]:
    if _can_approve(form):
        yield _button("Read it all", f"form:{Verdict.APPROVE}", request, form.revision)


def _modal_buttons(request: Request, form: VoteForm) -> Iterator[Block]:
    if len(form.items) > 1:
        modes = [EACH] if form.can_send else []
    else:
        modes = [mode for mode in form.items[0].modes if mode != Verdict.APPROVE]
    for mode in modes:
        yield _button(modals.TITLES[mode], f"form:{mode}", request, form.revision)


def _option_blocks(request: Request, form: VoteForm) -> list[Block]:
    """A choice among a few options is one click."""
    options = request.options if request.dialect == "choice" else None
    if not options or len(options) > _MOST_OPTION_BUTTONS:
        return []
    labels, listed = question.option_labels(options)
    buttons = [
        _button(label, f"option:{index}", request, form.revision)
        for index, label in enumerate(labels)
    ]
    return [*blocks.sections(["Choose one:", *listed]), blocks.actions(buttons)]


def _standing_buttons(request: Request, revision: Revision) -> Iterator[Block]:
    yield _button("Reject", f"form:{Verdict.REJECT}", request, revision, style="danger")
    claim = "release" if request.claimant else "claim"
    yield _button(claim.capitalize(), claim, request, revision)
    yield blocks.link_button("Open in console", request.url)
