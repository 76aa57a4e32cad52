"""The fields that make one value: a call's arguments, or a response."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from feedback.client.dialects import Item
from feedback.client.dialects.shapes import Shape
from feedback.client.documents import Path, dotted
from reviews.console.display.excerpts import is_long
from reviews.console.forms.fields import ABSENT, Field, Kind
from reviews.console.forms.groups import Group, Part, Places, Rows, parts_in
from reviews.console.forms.layout import Layout, Slot


@dataclass
class Editor:
    root: Part
    _places: Places = field(default_factory=dict)

    @property
    def fields(self) -> list[Field]:
        return self.root.fields

    @property
    def has_just_grown(self) -> bool:
        """Asking for another row sends nothing, so what is still blank is no fault."""
        return any(isinstance(part, Rows) and part.has_just_grown for part in parts_in(self.root))

    @property
    def is_one_document(self) -> bool:
        return isinstance(self.root, Field) and self.root.kind is Kind.JSON

    @property
    def takes_json(self) -> bool:
        return any(each.kind is Kind.JSON for each in self.fields)

    def bind(self, data: QueryDict) -> None:
        self.root.bind(data)

    def read(self) -> Any:
        """The value, or `ABSENT` with the reasons left at the fields."""
        self._places = {}
        value = self.root.collect((), self._places)
        return ABSENT if any(each.errors for each in self.fields) else value

    def add_error(self, place: str, cause: str) -> bool:
        """Show a fault at a dotted place, such as `value.items.0`. False if no field holds it."""
        named = {dotted("value", *path): each for path, each in self._places.items()}
        holder = max((n for n in named if f"{place}.".startswith(f"{n}.")), key=len, default=None)
        if holder is None or (holder == "value" and isinstance(self.root, Group)):
            return False
        part, within = named[holder], place.removeprefix(holder)
        shown_at = part.last_field if isinstance(part, Rows) else part.fields[0]
        if not isinstance(part, Field):
            within = f"{part.label or 'The list'}{within}"
        elif part.kind is Kind.LINES and within[1:].isdecimal():
            within = f"Item {int(within[1:]) + 1}"
        shown_at.errors.append(fault_in_words(within, cause))
        return True


def fault_in_words(place: str, cause: str) -> str:
    """A cause reads on from the name of what it is about, as "must be at most 5" does."""
    return f"{place.lstrip('.') or 'This'} {cause}."


def for_arguments(
    prefix: str, item: Item, args: dict[str, Any], masked: Collection[Path]
) -> Editor:
    root = Layout().part(Slot(prefix, Shape(item.args_schema), args, item.args, masked))
    if isinstance(root, Group):
        return Editor(root)
    if is_long(args):
        return Editor(Field(f"{prefix}-long", (), "Arguments", Kind.LONG, args))
    return for_whole_arguments(prefix, args)


def for_whole_arguments(prefix: str, args: dict[str, Any]) -> Editor:
    """One document, in which a nested object can also gain and lose keys."""
    return Editor(Field(prefix, (), "Arguments", Kind.JSON, args))


def for_schema(prefix: str, schema: dict[str, Any], proposed: Any = ABSENT) -> Editor:
    shape = Shape(schema)
    caption = "" if shape.is_record else shape.text("title") or "Your answer"
    slot = Slot(prefix, shape, proposed, caption=caption, shows_defaults=True, shows_titles=True)
    return Editor(Layout().part(slot))


def for_options(prefix: str, options: list[Any]) -> Editor:
    return Editor(Field(prefix, (), "Your answer", Kind.CHOICE, choices=options))


def for_tool_result(prefix: str) -> Editor:
    hint = "The tool does not run, and the model takes this for its result. To refuse, reject."
    return Editor(Field(prefix, (), "Response", Kind.TEXT, hint=hint))
