"""The ballot form's fields as a modal's inputs. Each block's id is its field's name."""

from collections.abc import Iterator

from notifications.slack.display import blocks, question
from notifications.slack.display.blocks import Block
from reviews.presentation.forms.dates import ADVICE
from reviews.presentation.forms.fields import ABSENT, Field, FieldKind
from reviews.presentation.forms.groups import Group, Part
from reviews.presentation.forms.items import Editor, ItemForm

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


def for_editor(editor: Editor, *, only_for: str | None = None) -> Iterator[Block]:
    """`only_for` names the choice that the editor belongs to, where there are several."""
    for field, is_needed in _fields_of(editor.root, is_needed=only_for is None):
        label = f"{only_for}: {field.label}" if only_for else field.label
        yield from _for_field(field, blocks.line(label, _LONGEST_NAME), is_needed=is_needed)


def _fields_of(part: Part, *, is_needed: bool) -> Iterator[tuple[Field, bool]]:
    """Each with whether Slack may insist on it. A modal cannot grow, so most lists are one box."""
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


def _for_field(field: Field, label: str, *, is_needed: bool) -> Iterator[Block]:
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


def for_mode(item: ItemForm, label: str, modes: dict[str, str]) -> Block:
    """Nothing is chosen at first, so that no call is approved by being overlooked."""
    name = f"{item.prefix}-mode"
    return _input(name, blocks.line(label, _LONGEST_NAME), _menu(modes, ""), optional=False)


def message(name: str, label: str, hint: str) -> Block:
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
