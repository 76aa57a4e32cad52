"""The part of the form for one thing to decide."""

from typing import Any

from django.http import QueryDict

from feedback.client.dialects import Dialect, Item
from feedback.client.dialects.plain import Choice, Form
from feedback.client.documents import same
from feedback.client.wire.requests import ActionDecision, Verdict
from reviews.console.display.values import Row, rows_of
from reviews.console.forms import editors
from reviews.console.forms.editors import Editor
from reviews.console.forms.fields import ABSENT, Field, json_for_a_box, with_plain_line_ends

_ORDER = (Verdict.APPROVE, Verdict.EDIT, Verdict.RESPOND, Verdict.REJECT)


class ItemForm:
    """Its mode `approve` takes the card as it is shown: as asked, or as someone has proposed."""

    def __init__(self, dialect: Dialect, index: int, proposed: ActionDecision | None) -> None:
        self.item, self.prefix = dialect.items[index], f"item{index}"
        self.proposed = proposed
        edited = proposed is not None and proposed.decision is Verdict.EDIT
        #: As the card shows them, which is where an edit starts from.
        self.args: dict[str, Any] = proposed.value if proposed and edited else self.item.args
        self.modes = _modes(dialect, self.item, has_proposal=proposed is not None)
        self.mode: str | None = next(iter(self.modes), None)
        self.comment = ""
        self.errors: list[str] = []
        #: What the edit that was last read does to the arguments.
        self.changes: list[Row] = []
        self.editors: dict[str, Editor] = {}
        #: What takes the place of the edit's fields once the reviewer asks for JSON.
        self._as_json: Editor | None = None
        self.has_just_turned_to_json = False
        if Verdict.EDIT in self.modes:
            prefix, masked = f"edit{index}", dialect.masked_in(self.item)
            self.editors["edit"] = editors.for_arguments(prefix, self.item, self.args, masked)
            self._as_json = editors.for_whole_arguments(prefix, self.args)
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
        # Fields that cannot be read stay, for `read` to mark.
        is_turning = self._as_json and data.get("as_json") == self.prefix
        if is_turning and (so_far := self.edit_so_far()) is not ABSENT:
            self.show_as_json(so_far)
            self.has_just_turned_to_json = True

    def edit_so_far(self) -> Any:
        """The arguments as they are typed, or `ABSENT`. It marks no field."""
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
        """With the reason for it, if the field for that is on show."""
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
            self.errors.append(editors.fault_in_words(place.removeprefix("value"), cause))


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


def _response_editor(prefix: str, dialect: Dialect, proposed: ActionDecision | None) -> Editor:
    if isinstance(dialect, Choice):
        return editors.for_options(prefix, dialect.question.options or [])
    if isinstance(dialect, Form):
        answer = proposed.value if proposed and proposed.decision is Verdict.RESPOND else ABSENT
        return editors.for_schema(prefix, dialect.question.response_schema or {}, answer)
    return editors.for_tool_result(prefix)
