"""The console's ballot form as a modal. Each but Reject's shows the whole question."""

from collections.abc import Iterator

from feedback.client.wire.requests import Verdict
from notifications.slack.display import blocks, inputs, question, standing
from notifications.slack.display.blocks import Block
from notifications.slack.payloads import EACH, FormTarget
from reviews.models import Request
from reviews.presentation.cards import message_hint
from reviews.presentation.forms.items import ItemForm
from reviews.presentation.forms.votes import VoteForm

BALLOT = "ballot"
TITLES: dict[str, str] = {
    Verdict.APPROVE: "Approve",
    Verdict.EDIT: "Edit",
    Verdict.RESPOND: "Answer",
    Verdict.REJECT: "Reject",
    EACH: "Decide each call",
}

_SUBMITS: dict[str, str] = {
    Verdict.EDIT: "Approve with edits",
    Verdict.RESPOND: "Send the answer",
    EACH: "Send",
}
_MOST_BLOCKS = 100
_HEAVIEST = 80_000
#: For what every modal adds to its question.
_SPARE_BLOCKS, _SPARE_WEIGHT = 4, 6000


def can_show(asked: list[Block]) -> bool:
    return _fits(asked, _SPARE_BLOCKS, _SPARE_WEIGHT)


def is_offered(form: VoteForm, mode: str) -> bool:
    if mode == EACH:
        return len(form.items) > 1 and form.can_send
    is_for_all = len(form.items) == 1 or mode == Verdict.APPROVE
    return mode == Verdict.REJECT or (is_for_all and all(mode in i.modes for i in form.items))


def modal_for(request: Request, form: VoteForm, mode: str) -> Block | None:
    """None if Slack cannot hold it."""
    body = _rejection(request) if mode == Verdict.REJECT else list(_decision(request, form, mode))
    body += [
        inputs.message("comment", "Message to the agent", message_hint(request)),
        inputs.message("note", "Internal note", "Stays in the desk."),
    ]
    if not _fits(body):
        return None
    target = FormTarget(request=request.id, digest=form.revision.digest, mode=mode)
    return _modal(TITLES[mode], body) | {
        "callback_id": BALLOT,
        "private_metadata": target.model_dump_json(),
        "submit": blocks.plain(_SUBMITS.get(mode, TITLES[mode])),
    }


def refusal(text: str, url: str | None, typed: list[tuple[str, str]]) -> Block:
    """Takes the place of a form that can no longer be sent, and keeps what was typed in it."""
    body = [blocks.section(blocks.cut(text, blocks.LONGEST_SECTION))]
    if url:
        body.append(blocks.actions([blocks.link_button("Open in console", url)]))
    kept = [blocks.section(blocks.cut(f"{name}:\n{words}", 3000)) for name, words in typed[:20]]
    return _modal("Nothing was sent", body + ([blocks.context("You wrote"), *kept] if kept else []))


def _modal(title: str, body: list[Block]) -> Block:
    close = blocks.plain("Close")
    return {"type": "modal", "title": blocks.plain(title), "close": close, "blocks": body}


def _fits(body: list[Block], spare_blocks: int = 0, spare_weight: int = 0) -> bool:
    has_room = len(body) + spare_blocks <= _MOST_BLOCKS
    return has_room and blocks.weight(body) + spare_weight <= _HEAVIEST


def _rejection(request: Request) -> list[Block]:
    asks = "Say why, so that the agent does not ask again."
    if not request.form.can_refuse:
        asks = "This agent has no way to hear a no: rejecting delivers nothing."
    warnings = blocks.sections(question.warning_lines(request))
    return [*question.title_blocks(request), *warnings, blocks.section(asks)]


def _decision(request: Request, form: VoteForm, mode: str) -> Iterator[Block]:
    yield from question.question_blocks(request, form.revision)
    yield from blocks.sections(standing.standing_lines(request, form.revision))
    if mode == EACH:
        for index, item in enumerate(form.items):
            yield from _one_of_many(question.item_name(request, index), item)
    elif mode != Verdict.APPROVE:
        yield from inputs.for_editor(form.items[0].editors[mode])


def _one_of_many(name: str, item: ItemForm) -> Iterator[Block]:
    yield {"type": "divider"}
    yield inputs.for_mode(item, name, {mode: TITLES[mode] for mode in item.modes})
    for mode, editor in item.editors.items():
        yield from inputs.for_editor(editor, only_for=TITLES[mode])
    if Verdict.REJECT in item.modes:
        yield inputs.message(f"{item.prefix}-comment", "Reject: why", "Goes to the agent.")
