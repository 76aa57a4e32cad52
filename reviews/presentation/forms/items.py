"""The part of the form for one thing to decide, with editors for its arguments and response."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from feedback.client.dialects import Dialect, Item
from feedback.client.dialects.plain import Choice, Form
from feedback.client.dialects.shapes import Shape
from feedback.client.documents import Path, dotted, same
from feedback.client.wire.requests import ActionDecision, Verdict
from reviews.presentation.excerpts import is_long
from reviews.presentation.forms.fields import (
    ABSENT,
    Field,
    FieldKind,
    json_for_a_box,
    with_plain_line_ends,
)
from reviews.presentation.forms.groups import Group, Part, Places, Rows, parts_in
from reviews.presentation.forms.layout import Layout, ValueSlot
from reviews.presentation.values import ValueRow, rows_of

_ORDER = (Verdict.APPROVE, Verdict.EDIT, Verdict.RESPOND, Verdict.REJECT)


@dataclass
class Editor:
    """The fields that make one value: a call's arguments, or a response."""

    root: Part
    _places: Places = field(default_factory=dict)

    @property
    def fields(self) -> list[Field]:
        return self.root.fields

    @property
    def has_just_grown(self) -> bool:
        """Whether "Add a row" was pressed. That sends nothing, so blank fields are no fault."""
        return any(isinstance(part, Rows) and part.has_just_grown for part in parts_in(self.root))

    @property
    def is_one_document(self) -> bool:
        return isinstance(self.root, Field) and self.root.kind is FieldKind.JSON

    @property
    def takes_json(self) -> bool:
        return any(each.kind is FieldKind.JSON for each in self.fields)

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
        elif part.kind is FieldKind.LINES and within[1:].isdecimal():
            within = f"Item {int(within[1:]) + 1}"
        shown_at.errors.append(_fault_in_words(within, cause))
        return True


class ItemForm:
    """The mode `approve` accepts the card as shown: as asked, or as someone has proposed."""

    def __init__(self, dialect: Dialect, index: int, proposed: ActionDecision | None) -> None:
        self.item, self.prefix = dialect.items[index], f"item{index}"
        self.proposed = proposed
        edited = proposed is not None and proposed.decision is Verdict.EDIT
        #: The arguments as the card shows them. An edit starts from these.
        self.args: dict[str, Any] = proposed.value if proposed and edited else self.item.args
        self.modes = _modes(dialect, self.item, has_proposal=proposed is not None)
        self.mode: str | None = next(iter(self.modes), None)
        self.comment = ""
        self.errors: list[str] = []
        #: What the edit that was last read does to the arguments.
        self.changes: list[ValueRow] = []
        self.editors: dict[str, Editor] = {}
        #: The editor that replaces the edit's fields once the reviewer asks for JSON.
        self._as_json: Editor | None = None
        self.has_just_turned_to_json = False
        if Verdict.EDIT in self.modes:
            prefix, masked = f"edit{index}", dialect.masked_in(self.item)
            self.editors["edit"] = editor_for_arguments(prefix, self.item, self.args, masked)
            self._as_json = _json_editor(prefix, self.args)
        if Verdict.RESPOND in self.modes:
            self.editors["respond"] = _response_editor(f"respond{index}", dialect, proposed)

    @property
    def fields(self) -> list[Field]:
        return [each for editor in self.editors.values() for each in editor.fields]

    @property
    def is_touched(self) -> bool:
        is_chosen = self.mode != next(iter(self.modes), None)
        return is_chosen or bool(self.comment) or any(each.is_touched for each in self.fields)

    @property
    def offers_json(self) -> bool:
        return "edit" in self.editors and not self.editors["edit"].is_one_document

    def bind(self, data: QueryDict) -> None:
        self.mode = data.get(f"{self.prefix}-mode")
        self.comment = with_plain_line_ends(data.get(f"{self.prefix}-comment", ""))
        if self._as_json and self._as_json.fields[0].name in data:
            self.editors["edit"] = self._as_json
        for editor in self.editors.values():
            editor.bind(data)
        # If a field cannot be read, the form keeps its fields, so that `read` can mark that one.
        is_turning = self._as_json and data.get("as_json") == self.prefix
        if is_turning and (so_far := self.edit_so_far()) is not ABSENT:
            self.show_as_json(so_far)
            self.has_just_turned_to_json = True

    def edit_so_far(self) -> Any:
        """The arguments as they are typed, or `ABSENT`. This leaves no error at any field."""
        so_far = self.editors["edit"].read()
        self.clear_errors()
        return so_far

    def show_as_json(self, args: dict[str, Any]) -> None:
        if self._as_json:
            self._as_json.fields[0].typed = json_for_a_box(args)
            self.editors["edit"] = self._as_json

    def clear_errors(self) -> None:
        for errors in (self.errors, *(each.errors for each in self.fields)):
            errors.clear()

    def rejection(self) -> dict[str, Any]:
        """A rejection of this item, with the item's own message if that field is on show."""
        has_reason = self.mode == Verdict.REJECT and self.comment.strip()
        return {"decision": Verdict.REJECT} | ({"comment": self.comment} if has_reason else {})

    def read(self) -> dict[str, Any] | None:
        """This item's action, or None with the reasons left where they apply."""
        if self.mode not in self.modes:
            self.errors.append("Choose what to do with this.")
            return None
        if self.mode == Verdict.REJECT:
            return self.rejection()
        if self.mode not in self.editors:
            return {"decision": self.mode}
        if self.editors[self.mode].has_just_grown:
            return None
        value = self.editors[self.mode].read()
        return None if value is ABSENT else {"decision": self.mode, "value": value}

    def show_changes(self, action: ActionDecision) -> None:
        if action.decision is Verdict.EDIT and isinstance(action.value, dict):
            rows = rows_of(self.item.args, edited=action.value)
            self.changes = [row for row in rows if row.changed]

    def add_error(self, place: str, cause: str) -> None:
        editor = self.editors.get(self.mode or "")
        if not (editor and editor.add_error(place, cause)):
            self.errors.append(_fault_in_words(place.removeprefix("value"), cause))


def editor_for_arguments(
    prefix: str, item: Item, args: dict[str, Any], masked: Collection[Path]
) -> Editor:
    root = Layout().part(ValueSlot(prefix, Shape(item.args_schema), args, item.args, masked))
    if isinstance(root, Group):
        return Editor(root)
    if is_long(args):
        return Editor(Field(f"{prefix}-long", (), "Arguments", FieldKind.LONG, args))
    return _json_editor(prefix, args)


def editor_for_schema(prefix: str, schema: dict[str, Any], proposed: Any = ABSENT) -> Editor:
    shape = Shape(schema)
    caption = "" if shape.is_record else shape.text("title") or "Your answer"
    slot = ValueSlot(
        prefix, shape, proposed, caption=caption, shows_defaults=True, shows_titles=True
    )
    return Editor(Layout().part(slot))


def _json_editor(prefix: str, args: dict[str, Any]) -> Editor:
    """One JSON box for all arguments, in which a nested object can also gain and lose keys."""
    return Editor(Field(prefix, (), "Arguments", FieldKind.JSON, args))


def _options_editor(prefix: str, options: list[Any]) -> Editor:
    return Editor(Field(prefix, (), "Your answer", FieldKind.CHOICE, choices=options))


def _tool_result_editor(prefix: str) -> Editor:
    hint = "The tool does not run, and the model takes this for its result. To refuse, reject."
    return Editor(Field(prefix, (), "Response", FieldKind.TEXT, hint=hint))


def _response_editor(prefix: str, dialect: Dialect, proposed: ActionDecision | None) -> Editor:
    if isinstance(dialect, Choice):
        return _options_editor(prefix, dialect.question.options or [])
    if isinstance(dialect, Form):
        answer = proposed.value if proposed and proposed.decision is Verdict.RESPOND else ABSENT
        return editor_for_schema(prefix, dialect.question.response_schema or {}, answer)
    return _tool_result_editor(prefix)


def _modes(dialect: Dialect, item: Item, *, has_proposal: bool) -> list[Verdict]:
    offered = set(item.allowed)
    if len(dialect.items) == 1:
        offered.discard(Verdict.REJECT)  # The form's own Reject button does that.
    if isinstance(dialect, Form) and dialect.is_yes_or_no:
        offered.discard(Verdict.RESPOND)
    if isinstance(dialect, Choice) and _lists_its_approval(dialect):
        offered.discard(Verdict.APPROVE)
    if has_proposal:
        offered.add(Verdict.APPROVE)
    return [verdict for verdict in _ORDER if verdict in offered]


def _lists_its_approval(choice: Choice) -> bool:
    answers, options = choice.answers, choice.question.options or []
    return answers is not None and any(same(option, answers.approve) for option in options)


def _fault_in_words(place: str, cause: str) -> str:
    """A cause such as "must be at most 5" continues a sentence that starts with its place."""
    return f"{place.lstrip('.') or 'This'} {cause}."
