"""The vote form as a Slack modal. Every modal but the one for rejecting shows the whole question.

Each input's block id is the name of its field in the form.
"""

from collections.abc import Iterator

from feedback.client.wire.requests import Verdict
from notifications.chat.buttons import EACH, GRANT, MODE_TITLES, FormTarget
from notifications.chat.text import NO_WAY_TO_REFUSE, item_name
from notifications.slack import blocks, question
from notifications.slack.blocks import Block
from reviews.models import Request
from reviews.presentation.cards import message_hint
from reviews.presentation.forms.dates import ADVICE
from reviews.presentation.forms.fields import ABSENT, Field, FieldKind
from reviews.presentation.forms.grants import GrantForm, Menu
from reviews.presentation.forms.groups import Group, Part
from reviews.presentation.forms.items import Editor, ItemForm
from reviews.presentation.forms.votes import VoteForm

_CALLBACK_ID = "ballot"
_SUBMIT_LABELS: dict[str, str] = {
    Verdict.EDIT: "Approve with edits",
    Verdict.RESPOND: "Send the answer",
    EACH: "Send",
    GRANT: "Next",
}
_MOST_BLOCKS = 100
_HEAVIEST = 80_000
#: Room for what every modal adds to its question.
_SPARE_BLOCKS, _SPARE_WEIGHT = 4, 6000

_LONGEST_INPUT = 3000
_LONGEST_ONE_LINER = 70
_MOST_OPTIONS = 100
_LONGEST_NAME = 2000
_MOST_FIELDS_IN_ROWS, _FIELDS_IN_NEW_ROWS = 20, 6
_HOW_TO_TYPE = {
    FieldKind.JSON: "In JSON.",
    FieldKind.LINES: "One on each line.",
    FieldKind.DATE_TIME: ADVICE[FieldKind.DATE_TIME],
    FieldKind.TIME: ADVICE[FieldKind.TIME],
}


def can_show(asked: list[Block]) -> bool:
    return _fits(asked, _SPARE_BLOCKS, _SPARE_WEIGHT)


def modal_for(request: Request, form: VoteForm, mode: str) -> Block | None:
    """Returns None if the form is too large for Slack."""
    body = (
        _rejection(request) if mode == Verdict.REJECT else list(_vote_blocks(request, form, mode))
    )
    body += [
        _message_input("comment", "Message to the agent", message_hint(request)),
        _message_input("note", "Internal note", "Stays in the desk."),
    ]
    submit = _SUBMIT_LABELS.get(mode, MODE_TITLES[mode])
    if form.grant.sentence:
        # A modal that is updated is read from its top.
        body[:0] = blocks.sections(
            ["Nothing is sent yet. You will allow this:", form.grant.sentence]
        )
        submit = "Approve and allow"
    if not _fits(body):
        return None
    target = FormTarget(
        request=request.id, digest=form.revision.digest, mode=mode, previewed=form.preview_digest
    )
    return _modal(MODE_TITLES[mode], body) | {
        "callback_id": _CALLBACK_ID,
        "private_metadata": target.model_dump_json(),
        "submit": blocks.plain(submit),
    }


def refusal(text: str, url: str | None, typed: list[tuple[str, str]]) -> Block:
    """The modal that replaces a form that can no longer be sent. It keeps what was typed."""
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
        asks = NO_WAY_TO_REFUSE
    warnings = blocks.sections(question.warning_lines(request))
    return [*question.title_blocks(request), *warnings, blocks.section(asks)]


def _vote_blocks(request: Request, form: VoteForm, mode: str) -> Iterator[Block]:
    yield from question.question_blocks(request, form.revision)
    yield from blocks.sections(question.status_lines(request, form.revision))
    if mode == EACH:
        for index, item in enumerate(form.items):
            yield from _one_of_many(item_name(request, index), item)
    elif mode == GRANT:
        yield from _grant_inputs(form.grant, is_one_of_many=len(form.items) > 1)
    elif mode != Verdict.APPROVE:
        yield from _editor_inputs(form.items[0].editors[mode])


def _grant_inputs(grant: GrantForm, *, is_one_of_many: bool) -> Iterator[Block]:
    yield {"type": "divider"}
    yield blocks.section(
        "Approve this, and let this thread make calls like it without review. "
        "Requests that are already waiting still need a person."
    )
    if is_one_of_many:
        yield _menu_input(grant.call, grant.call.label)
    yield _menu_input(grant.span, grant.span.label)
    box = {"type": "plain_text_input"} | (
        {"initial_value": grant.max_calls} if grant.max_calls else {}
    )
    yield _input("grant-max-calls", "At most this many calls", box, optional=True)
    for index, menus in grant.arguments.items():
        within = f"Call {index + 1}: " if is_one_of_many else ""
        yield from (_menu_input(menu, within + menu.label) for menu in menus)


def _menu_input(menu: Menu, label: str) -> Block:
    labels = {
        value: blocks.line(said, blocks.LONGEST_LABEL) for value, said in menu.options.items()
    }
    element = _menu(labels, menu.chosen)
    return _input(menu.name, blocks.line(label, _LONGEST_NAME), element, optional=False)


def _one_of_many(name: str, item: ItemForm) -> Iterator[Block]:
    yield {"type": "divider"}
    yield _mode_input(item, name, {mode: MODE_TITLES[mode] for mode in item.modes})
    for mode, editor in item.editors.items():
        yield from _editor_inputs(editor, only_for=MODE_TITLES[mode])
    if Verdict.REJECT in item.modes:
        yield _message_input(f"{item.prefix}-comment", "Reject: why", "Goes to the agent.")


def _editor_inputs(editor: Editor, *, only_for: str | None = None) -> Iterator[Block]:
    """`only_for` names the choice that the editor belongs to, where there are several."""
    for field, is_needed in _fields_of(editor.root, is_needed=only_for is None):
        label = f"{only_for}: {field.label}" if only_for else field.label
        yield from _field_input(field, blocks.line(label, _LONGEST_NAME), is_needed=is_needed)


def _fields_of(part: Part, *, is_needed: bool) -> Iterator[tuple[Field, bool]]:
    """Each field, and whether Slack may require it. Modals cannot grow, so most lists get a box."""
    if isinstance(part, Field):
        is_box = part.kind is FieldKind.REMOVAL
        yield part, is_needed and part.required and part.if_empty is ABSENT and not is_box
    elif isinstance(part, Group):
        may_go = part.is_optional or part.removal is not None
        for member in (*part.members.values(), *filter(None, [part.removal])):
            yield from _fields_of(member, is_needed=is_needed and not may_go)
    elif part.box.kind is FieldKind.LINES or len(part.fields) > _MOST_FIELDS_IN_ROWS:
        yield part.box, False
    else:
        part.grow_to(max(1, _FIELDS_IN_NEW_ROWS // len(part.new_rows[0].fields)))
        for row in part.all_rows:
            for inner in filter(None, (row.part, row.removal)):
                yield from _fields_of(inner, is_needed=False)


def _field_input(field: Field, label: str, *, is_needed: bool) -> Iterator[Block]:
    if field.kind is FieldKind.MASKED:
        yield blocks.section(f"{label} is masked, so it keeps its value.")
        return
    if field.kind is FieldKind.CHOICE:
        labels, listed = question.option_labels(field.choice_names or field.choices)
        yield from blocks.sections(listed)
        element = _menu({str(index): each for index, each in enumerate(labels)}, field.text)
    elif field.kind is FieldKind.REMOVAL:
        element = _menu({"on": "Remove"}, "")
    elif field.kind is FieldKind.DATE:
        element = {"type": "datepicker"} | ({"initial_date": field.text} if field.text else {})
    elif field.kind is not FieldKind.LONG and blocks.size(field.text) <= _LONGEST_INPUT:
        element = _text_box(field)
    else:
        yield blocks.section(f"{label} is too long to edit in Slack, so it keeps its value.")
        return
    yield _input(field.name, label, element, hint=_hint(field), optional=not is_needed)


def _hint(field: Field) -> str:
    said = [_HOW_TO_TYPE.get(field.kind), field.zone and f"In {field.zone}.", field.hint]
    if field.line and field.line.choices:
        said.insert(1, f"Choose from: {', '.join(words for _, words in field.line.options)}.")
    return " ".join(filter(None, said))


def _mode_input(item: ItemForm, label: str, modes: dict[str, str]) -> Block:
    """Nothing is chosen at first, so that no call is approved by being overlooked."""
    name = f"{item.prefix}-mode"
    return _input(name, blocks.line(label, _LONGEST_NAME), _menu(modes, ""), optional=False)


def _message_input(name: str, label: str, hint: str) -> Block:
    box = {"type": "plain_text_input", "multiline": True, "max_length": _LONGEST_INPUT}
    return _input(name, label, box, hint=hint, optional=True)


def _input(name: str, label: str, element: Block, *, hint: str = "", optional: bool) -> Block:
    made = {
        "type": "input",
        "block_id": name,
        "label": blocks.plain(label),
        "element": element | {"action_id": "value"},
        "optional": optional,
    }
    return made | ({"hint": blocks.plain(blocks.line(hint, _LONGEST_NAME))} if hint else {})


def _text_box(field: Field) -> Block:
    is_short = "\n" not in field.text and len(field.text) <= _LONGEST_ONE_LINER
    is_prose = field.kind in {FieldKind.TEXT, FieldKind.JSON} and not field.text
    is_multiline = field.kind is FieldKind.LINES or is_prose or not is_short
    box = {"type": "plain_text_input", "multiline": is_multiline}
    return box | ({"initial_value": field.text} if field.text else {})


def _menu(labels: dict[str, str], chosen: str) -> Block:
    options = [{"text": blocks.plain(label), "value": value} for value, label in labels.items()]
    menu: Block = {"type": "static_select"}
    if len(options) <= _MOST_OPTIONS:
        menu["options"] = options
    else:
        menu["option_groups"] = [
            {"label": blocks.plain(f"From {start + 1}"), "options": options[start:][:_MOST_OPTIONS]}
            for start in range(0, len(options), _MOST_OPTIONS)
        ]
    initial = next((option for option in options if option["value"] == chosen), None)
    return menu | ({"initial_option": initial} if initial else {})
