"""From what a reviewer posted to a ballot, and from an action's objections back to the fields."""

import re
from typing import Any

from django.http import QueryDict

from feedback.client.errors import Invalid
from feedback.client.wire.requests import Ballot, Verdict
from reviews.console.forms.fields import Kind, with_plain_line_ends
from reviews.console.forms.items import ItemForm
from reviews.models import Request, Revision

_IN_AN_ACTION = re.compile(r"actions\.(\d+)\.(.*)", re.DOTALL)


class BallotForm:
    def __init__(self, request: Request, revision: Revision, data: QueryDict | None = None) -> None:
        self.revision, proposal = revision, revision.proposed
        self.items = [
            ItemForm(request.form, index, proposal[index] if proposal else None)
            for index in range(len(request.form.items))
        ]
        self.texts = {"comment": "", "note": ""}
        self.errors: dict[str, list[str]] = {"comment": [], "note": [], "form": []}
        self.is_bound = data is not None
        if data is not None:
            self.texts = {name: with_plain_line_ends(data.get(name, "")) for name in self.texts}
            for item in self.items:
                item.bind(data)

    @property
    def can_send(self) -> bool:
        """Whether there is anything to do but reject it all."""
        return all(item.modes for item in self.items)

    @property
    def has_errors(self) -> bool:
        at_fields = (field.errors for item in self.items for field in item.fields)
        return any((*self.errors.values(), *(item.errors for item in self.items), *at_fields))

    @property
    def typed(self) -> list[tuple[str, str]]:
        """All that the reviewer wrote, for when the form cannot be shown again."""
        fields = (field for item in self.items for field in item.fields)
        written = [(f.label, f.text) for f in fields if f.is_touched and f.kind is not Kind.CHOICE]
        messages = [self.texts["comment"], *(item.comment for item in self.items)]
        written += [("Message to the agent", message) for message in messages]
        return [pair for pair in (*written, ("Internal note", self.texts["note"])) if pair[1]]

    def read(self, *, rejecting: bool = False) -> Ballot | None:
        """The ballot, or None with the reasons left at the fields."""
        verdicts = {"decision": Verdict.REJECT} if rejecting else self._verdicts()
        if verdicts is None:
            return None
        texts = {name: text for name, text in self.texts.items() if text.strip()}
        try:
            ballot = Ballot.from_input({"digest": self.revision.digest, **verdicts, **texts})
        except Invalid as error:
            self.add_errors(error)
            return None
        for item, action in zip(self.items, ballot.actions or (), strict=False):
            item.show_changes(action)
        return ballot

    def add_errors(self, error: Invalid) -> None:
        for fault in error.errors:
            place, cause = fault["field"], fault["cause"]
            if match := _IN_AN_ACTION.fullmatch(place):
                self.items[int(match[1])].add_error(match[2], cause)
            elif place in self.texts:
                self.errors[place].append(f"This {cause}.")
            else:
                self.errors["form"].append(f"{place}: {cause}.")

    def _verdicts(self) -> dict[str, Any] | None:
        actions = [item.read() for item in self.items]
        if None in actions:
            return None
        if all(item.mode == Verdict.APPROVE for item in self.items):
            return {"decision": Verdict.APPROVE}
        return {"actions": actions}
