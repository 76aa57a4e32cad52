"""Which fields, groups and rows a value gets, going by its schema and by what it holds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from feedback.client.dialects.shapes import Shape
from feedback.client.documents import Path, canonical, digest_of, json_type, same
from reviews.presentation.excerpts import is_long
from reviews.presentation.forms import dates
from reviews.presentation.forms.fields import ABSENT, Field, FieldKind, fits_a_text_box
from reviews.presentation.forms.groups import Group, ListRow, Part, Rows
from reviews.presentation.highlighting import language_of, languages_in
from reviews.presentation.text import json_text

_MOST_MEMBERS = 100
_MOST_ROWS = 30
_DEEPEST = 4
#: Past `_MOST_FIELDS`, the rest of a value goes in one box. Past `_MOST_WITH_NEW_ROWS`, no row is
#: added.
_MOST_FIELDS, _MOST_WITH_NEW_ROWS = 300, 2000
_EXAMPLES = {"object": '{"name": "value"}', "array": '["a", "b"]', "string": '"text"'}


@dataclass(frozen=True)
class ValueSlot:
    """One place in the value."""

    prefix: str
    shape: Shape
    #: The initial value of its fields.
    value: Any = ABSENT
    #: What the agent had there, which differs from `value` where someone has proposed an edit.
    asked: Any = ABSENT
    masked: Collection[Path] = ()
    path: Path = ()
    context: str = ""
    caption: str = ""
    is_required: bool = True
    #: Whether fields start with their defaults, as in a form. Fields in an optional group start
    #: blank, so that the group can be left out.
    shows_defaults: bool = False
    #: Whether labels are the schema's titles. A tool's arguments keep their own names, as on its
    #: card.
    shows_titles: bool = False
    #: Whether the text here, or the texts within, go into a file.
    is_code: bool = False
    depth: int = 0

    @property
    def label(self) -> str:
        return self.context + self.caption

    @property
    def default(self) -> Any:
        return self.shape.keywords.get("default", ABSENT)

    @property
    def is_blank(self) -> bool:
        return self.value is ABSENT or self.value is None

    @property
    def may_be_left_out(self) -> bool:
        """True for a form's optional field with no default, even if it starts out filled in."""
        return self.shows_defaults and not self.is_required and self.default is ABSENT

    def inner(self, step: str | int, caption: str, **own: Any) -> "ValueSlot":
        return replace(
            self,
            shape=self.shape.at(step),
            masked=[path[1:] for path in self.masked if path[:1] == (step,)],
            context=self.label and f"{self.label}, ",
            caption=caption,
            depth=self.depth + 1,
            **{"path": (*self.path, step), **own},
        )


class Layout:
    """Lays out one value. It counts the fields, because a schema can refer to itself."""

    def __init__(self) -> None:
        self._count = 0

    def part(self, slot: ValueSlot) -> Part:
        self._count += 1
        if slot.value is ABSENT and slot.shows_defaults and slot.default is not None:
            slot = replace(slot, value=slot.default)
        shape, value = slot.shape, slot.value
        if self._count < _MOST_FIELDS and slot.depth <= _DEEPEST and not shape.choices:
            is_object = shape.is_record if slot.is_blank else isinstance(value, dict)
            if is_object and 0 < len(_names_in(slot)) <= _MOST_MEMBERS:
                return self._group(slot)
            if shape.is_list if slot.is_blank else isinstance(value, list):
                return self._list(slot)
        return _field(slot)

    def _group(self, slot: ValueSlot) -> Group:
        shape = slot.shape
        may_go = bool(slot.path) and (shape.is_nullable or not slot.is_required)
        is_optional = slot.is_blank and (may_go or slot.value is None)
        members, code = {}, {} if slot.is_blank else languages_in(slot.value)
        for name in _names_in(slot):
            member = slot.inner(
                name,
                (_title_of(name, shape.at(name)) if slot.shows_titles else name) or '""',
                value=_member(slot.value, name),
                asked=_member(slot.asked, name),
                is_required=name in shape.required,
                is_code=slot.is_code or name in code,
                shows_defaults=slot.shows_defaults and not is_optional,
            )
            members[name] = self.part(member)
        made = Group(slot.label, slot.caption, members, shape.text("description"), is_optional)
        made.if_empty = _if_blank(slot)
        if not slot.is_blank and slot.path and (shape.is_nullable or slot.may_be_left_out):
            made.removal = _removal(slot)
        return made

    def _list(self, slot: ValueSlot) -> Rows | Field:
        items = [] if slot.is_blank else slot.value
        shape = slot.shape.item
        if not shape.types and not shape.choices and not shape.is_record:
            shape = Shape.like(items[0] if items else "")
        box = _box(slot, shape)
        if len(items) > _MOST_ROWS:
            return box

        def make_row(number: int) -> ListRow | None:
            return self._new_row(slot, shape, f"{box.name}-new{number}", f"new row {number}")

        keys = _row_keys(slot.asked, items)
        rows = [self._row(slot, index, key) for index, key in enumerate(keys)]
        made = Rows(slot.label, slot.caption, rows, make_row, box, slot.shape.text("description"))
        made.is_optional = slot.is_blank and not box.required and box.if_empty in (ABSENT, None)
        made.if_empty = box.if_empty if slot.value is ABSENT else slot.value
        return made if made.new_rows else box

    def _row(self, slot: ValueSlot, index: int, key: str | int) -> ListRow:
        item = slot.inner(
            index,
            f"row {index + 1}",
            path=(*slot.path, key),
            value=slot.value[index],
            asked=slot.asked[key] if isinstance(key, int) else ABSENT,
            is_required=True,
        )
        part = self.part(item)
        if isinstance(part, Group):
            part.removal = None  # The row has its own.
        return ListRow(part, removal=None if item.masked else _removal(item))

    def _new_row(self, slot: ValueSlot, shape: Shape, name: str, caption: str) -> ListRow | None:
        if self._count > _MOST_WITH_NEW_ROWS:
            return None
        blank = ValueSlot(
            name,
            shape,
            context=slot.label and f"{slot.label}, ",
            caption=caption,
            shows_titles=slot.shows_titles,
            depth=slot.depth + 1,
        )
        # A fresh count makes each new row look like the one before it, however full the form is.
        layout = Layout()
        part = layout.part(blank)
        self._count += layout._count
        return ListRow(part, name)


def _names_in(slot: ValueSlot) -> list[str]:
    return list({**({} if slot.is_blank else slot.value), **slot.shape.members})


def _member(value: Any, name: str) -> Any:
    return value.get(name, ABSENT) if isinstance(value, dict) else ABSENT


def _title_of(name: str, shape: Shape) -> str:
    """Pydantic gives no title to a field of a model or an enum, so this makes one in its style."""
    return shape.title or (name.replace("_", " ").title() if shape.text("title") else name)


def _row_keys(asked: Any, items: list[Any]) -> list[str | int]:
    """Each row's index in the list as it was asked, or else a name from what it holds.

    Fields are named by these keys. So if someone's proposal removes a row, what another person
    has typed in a later row does not move to that row's neighbour.
    """
    asked = asked if isinstance(asked, list) and len(asked) <= 2 * _MOST_ROWS else []
    unused, texts = dict(enumerate(map(canonical, asked))), [*map(canonical, items)]
    keys: dict[int, str | int] = {}
    for index, text in enumerate(texts):
        if alike := [old for old, each in unused.items() if each == text]:
            keys[index] = key = index if index in alike else alike[0]
            del unused[key]
    is_in_place = len(asked) == len(items) and all(index == key for index, key in keys.items())
    return [
        keys.get(index, index if is_in_place else f"{index}:{digest_of(item)}")
        for index, item in enumerate(items)
    ]


def _removal(slot: ValueSlot) -> Field:
    return Field(f"{slot.prefix}-remove", slot.path, f"Remove {slot.label}", FieldKind.REMOVAL)


def _if_blank(slot: ValueSlot) -> Any:
    """Leaving out a value that was on show would bring its default back."""
    must_be_sent = slot.is_required or slot.value is not ABSENT
    return None if must_be_sent and (slot.shape.is_nullable or slot.value is None) else ABSENT


def _field(slot: ValueSlot) -> Field:
    shape, value = slot.shape, slot.value
    choices = [True, False] if isinstance(value, bool) and not shape.choices else shape.choices
    kind = FieldKind.MASKED if () in slot.masked else _kind_of(slot, choices)
    made = Field(slot.prefix, slot.path, slot.label or "Your answer", kind, value)
    made.context, made.hint, made.if_empty = slot.context, _hint(slot), _if_blank(slot)
    if isinstance(value, str) and kind is FieldKind.TEXT:
        made.is_code = slot.is_code or bool(language_of(value, slot.caption))
    made.choices = choices if kind is FieldKind.CHOICE else []
    if slot.shows_titles and same(made.choices, [True, False]):
        made.choice_names = ["Yes", "No"]
    made.example = next((_EXAMPLES[name] for name in _EXAMPLES if name in shape.types), "")
    if slot.may_be_left_out:
        made.required = False
        return made
    if made.if_empty is ABSENT and kind is FieldKind.TEXT and value is not ABSENT:
        made.if_empty = ""
    if made.if_empty is ABSENT and value is ABSENT and slot.is_required:
        made.if_empty = slot.default
    must_be_sent = slot.is_required or value is not ABSENT
    is_text_to_empty = slot.shows_defaults and not slot.is_required and made.if_empty == ""
    made.required = must_be_sent and made.if_empty is not None and not is_text_to_empty
    return made


def _kind_of(slot: ValueSlot, choices: list[Any]) -> FieldKind:
    shape, value = slot.shape, slot.value
    if slot.asked is not ABSENT and is_long(value):
        return FieldKind.LONG
    if choices and (slot.is_blank or any(same(choice, value) for choice in choices)):
        return FieldKind.CHOICE
    types = shape.types if slot.is_blank else {json_type(value)}
    if types == {"string"}:
        return _kind_of_text(slot)
    # Pydantic writes a `Decimal` as a number or a string.
    if types & {"number", "integer"} and types <= {"number", "integer", "string"}:
        if "integer" in types and "string" in types:
            return FieldKind.JSON
        return FieldKind.INTEGER if shape.types == {"integer"} else FieldKind.NUMBER
    return FieldKind.JSON


def _kind_of_text(slot: ValueSlot) -> FieldKind:
    named = slot.shape.text("format") if slot.shape.types else FieldKind.DATE
    if named in dates.INPUT_TYPES and (slot.is_blank or dates.is_moment(named, slot.value)):
        return FieldKind(named)
    return FieldKind.TEXT if slot.is_blank or fits_a_text_box(slot.value) else FieldKind.JSON


def _hint(slot: ValueSlot) -> str:
    hint, default = slot.shape.text("description"), slot.default
    if slot.shows_titles and isinstance(default, bool):
        default = "Yes" if default else "No"
    if slot.value is ABSENT and default not in (ABSENT, None, "", []):
        return f"{hint} If left empty: {json_text(default, indent=None)}.".lstrip()
    return hint


def _box(slot: ValueSlot, item: Shape) -> Field:
    """A list in one field: a line for each item where that loses nothing, and otherwise JSON."""
    made, line = _field(slot), _field(ValueSlot(slot.prefix, item))
    made.example = made.example or _EXAMPLES["array"]
    if slot.value is not ABSENT or (slot.is_required and made.if_empty is ABSENT):
        made.if_empty, made.required = [], False
    items = [] if slot.is_blank else slot.value
    is_plain = made.kind is not FieldKind.LONG and line.kind is not FieldKind.JSON
    if is_plain and all(_fits_a_line(line, item, each) for each in items):
        made.kind, made.line = FieldKind.LINES, line
    return made


def _fits_a_line(line: Field, shape: Shape, value: Any) -> bool:
    if value is None or _kind_of(ValueSlot("", shape, value), line.choices) is not line.kind:
        return False
    words = line.words_for(value)
    return bool(words) and words == words.strip() and "\n" not in words
