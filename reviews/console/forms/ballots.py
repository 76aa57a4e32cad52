"""From what a reviewer posted to a ballot, and from an action's objections back to the fields."""

import re
from typing import Any

from django.http import QueryDict

from feedback.client.documents import digest_of
from feedback.client.errors import Invalid
from feedback.client.wire.requests import ActionDecision, Ballot, Verdict
from reviews.console.display.labels import label_for
from reviews.console.forms.fields import Kind, with_plain_line_ends
from reviews.console.forms.items import ItemForm
from reviews.models import Request, Revision

_IN_AN_ACTION = re.compile(r"actions\.(\d+)\.(.*)", re.DOTALL)


class BallotForm:
    def __init__(self, request: Request, revision: Revision, data: QueryDict | None = None) -> None:
        self.revision, proposal = revision, revision.proposed
        self._dialect, self._proposal = request.form, proposal
        self.items = [
            ItemForm(request.form, index, proposal[index] if proposal else None)
            for index in range(len(request.form.items))
        ]
        self.texts = {"comment": "", "note": ""}
        self.errors: dict[str, list[str]] = {"comment": [], "note": [], "form": []}
        #: What the fields would send, once `preview` has found that they can be sent.
        self._actions: list[ActionDecision] = []
        if data is not None:
            self.texts = {name: with_plain_line_ends(data.get(name, "")) for name in self.texts}
            for item in self.items:
                item.bind(data)

    @property
    def can_send(self) -> bool:
        """Whether there is anything to do but reject it all."""
        return all(item.modes for item in self.items)

    @property
    def is_touched(self) -> bool:
        return any(self.texts.values()) or any(item.is_touched for item in self.items)

    @property
    def is_editing(self) -> bool:
        return any(item.mode == Verdict.EDIT for item in self.items)

    @property
    def approval_label(self) -> str:
        as_asked = [ActionDecision(decision=Verdict.APPROVE)] * len(self.items)
        actions = self._proposal or as_asked
        return label_for(self._dialect.items, actions, endorses=bool(self._proposal))

    @property
    def label(self) -> str:
        """What the previewed fields would send. Empty if they cannot be sent as they are."""
        if not self._actions:
            return ""
        if self.is_editing and [action.decision for action in self._actions] == [Verdict.APPROVE]:
            return "Approve as asked"
        return label_for(self._dialect.items, self._actions)

    @property
    def edit_digest(self) -> str:
        """Of what the diff and the label describe. A page quotes it to show that it had them."""
        described = [[action.decision.value, action.value] for action in self._actions]
        return digest_of(described) if described and self.is_editing else ""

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
        verdicts = self._rejections() if rejecting else self._verdicts()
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

    def preview(self) -> Ballot | None:
        """As `read`, with the dialect's checks too, and ready to say what would be sent."""
        if (ballot := self.read()) is None:
            return None
        try:
            checked = self._dialect.read(ballot, self._proposal)
        except Invalid as error:
            self.add_errors(error)
            return None
        # An option is named as it was picked, even where it amounts to a yes or a no.
        self._actions = [
            given if given.decision is Verdict.RESPOND else action
            for given, action in zip(ballot.actions or checked, checked, strict=True)
        ]
        return ballot

    def preview_draft(self) -> None:
        """An answer that is still being filled in is not at fault for what it lacks."""
        self.preview()
        for item in self.items:
            if item.mode != Verdict.EDIT:
                item.clear_errors()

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
        actions = [action for item in self.items if (action := item.read()) is not None]
        if len(actions) < len(self.items):
            return None
        if all(item.mode == Verdict.APPROVE for item in self.items):
            return {"decision": Verdict.APPROVE}
        return self._with_message(actions)

    def _rejections(self) -> dict[str, Any]:
        actions = [item.rejection() for item in self.items]
        has_reasons = any("comment" in action for action in actions)
        return self._with_message(actions) if has_reasons else {"decision": Verdict.REJECT}

    def _with_message(self, actions: list[dict[str, Any]]) -> dict[str, Any]:
        """A call's own reason would take the place of the message, and both were typed."""
        for action in actions:
            if "comment" in action and self.texts["comment"].strip():
                action["comment"] += f"\n\n{self.texts['comment']}"
        return {"actions": actions}


def revision_quoted(request: Request, data: QueryDict) -> Revision | None:
    """The one that a form was made for. Its digest may be any text, so no query holds it."""
    digest = data.get("digest")
    return next((each for each in request.revisions.all() if each.digest == digest), None)
