"""The ballot form's fields as a modal's inputs. Each block's id is its field's name."""

from collections.abc import Iterator

from notifications.slack.display import blocks, question
from notifications.slack.display.blocks import Block
from reviews.console.forms.fields import ABSENT, Field, Kind
from reviews.console.forms.items import ItemForm

_LONGEST_INPUT = 3000
_LONGEST_ONE_LINER = 70
_MOST_OPTIONS = 100
_LONGEST_NAME = 2000


def for_field(field: Field, *, only_for: str | None = None) -> Iterator[Block]:
    """`only_for` names the choice that the field belongs to, where there are several."""
    label = blocks.line(f"{only_for}: {field.label}" if only_for else field.label, _LONGEST_NAME)
    if field.kind is Kind.MASKED:
        yield blocks.section(f"{label} is masked, so it keeps its value.")
        return
    if field.kind is Kind.CHOICE:
        labels, listed = question.option_labels(field.choices)
        yield from blocks.sections(listed)
        element = _menu({str(index): each for index, each in enumerate(labels)}, field.text)
    elif blocks.size(field.text) <= _LONGEST_INPUT:
        element = _text_box(field)
    else:
        yield blocks.section(f"{label} is too long to edit in Slack, so it keeps its value.")
        return
    is_needed = field.required and field.if_empty is ABSENT and only_for is None
    hint = f"In JSON. {field.hint}" if field.kind is Kind.JSON else field.hint
    yield _input(field.name, label, element, hint=hint, optional=not is_needed)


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
    is_prose = field.kind is not Kind.NUMBER and not field.text
    box = {"type": "plain_text_input", "multiline": is_prose or not is_short}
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
