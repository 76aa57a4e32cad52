"""Questions with no shape of their own: a choice, a form, or a bare yes or no."""

from collections.abc import Sequence
from typing import Any

from feedback.client.dialects.base import Answer, Dialect, Item, Question, as_verdict
from feedback.client.dialects.schemas import faults_against, resolve
from feedback.client.documents import dotted, same
from feedback.client.errors import Invalid
from feedback.client.wire.requests import ActionDecision, Answers, Verdict

_YES_OR_NO = Answers(approve=True, reject=False)


class Plain(Dialect):
    structured = False

    @property
    def answers(self) -> Answers | None:
        """What Approve and Reject send, if the question has such values."""
        return self.question.answers

    def check_question(self) -> None:
        if answers := self.question.answers:
            self._check_fit(answers.approve, "answers.approve")
            self._check_fit(answers.reject, "answers.reject")

    def _read_items(self) -> list[Item]:
        yes_or_no = (Verdict.APPROVE, Verdict.REJECT) if self.answers else ()
        return [Item(allowed=(*yes_or_no, Verdict.RESPOND))]

    def _check_response(self, action: ActionDecision) -> ActionDecision:
        """Picking the value that means no is a rejection, whichever way it was picked."""
        self._check_fit(action.value, "value")
        if self.answers and same(action.value, self.answers.reject):
            return as_verdict(action, Verdict.REJECT)
        if self.answers and same(action.value, self.answers.approve):
            return as_verdict(action, Verdict.APPROVE)
        return action

    def _check_fit(self, value: Any, field: str) -> None:
        schema = self.question.response_schema
        if schema is not None and (faults := faults_against(schema, value)):
            raise Invalid.fields((dotted(field, *path), cause) for path, cause in faults)

    def _build(self, actions: Sequence[ActionDecision]) -> Answer:
        (action,) = actions
        if action.decision is Verdict.RESPOND or self.answers is None:
            return Answer(action.value)
        approved = action.decision is Verdict.APPROVE
        return Answer(self.answers.approve if approved else self.answers.reject)


class Choice(Plain):
    name = "choice"

    @classmethod
    def matches(cls, question: Question) -> bool:
        return question.options is not None

    def _check_response(self, action: ActionDecision) -> ActionDecision:
        for option in self.question.options or ():
            if same(option, action.value):
                return super()._check_response(action.model_copy(update={"value": option}))
        raise Invalid.field("value", "must be one of the request's options")


class Form(Plain):
    name = "form"

    @classmethod
    def matches(cls, question: Question) -> bool:
        return question.response_schema is not None

    @property
    def is_yes_or_no(self) -> bool:
        schema = self.question.response_schema or {}
        return resolve(schema, schema).get("type") == "boolean"

    @property
    def answers(self) -> Answers | None:
        return self.question.answers or (_YES_OR_NO if self.is_yes_or_no else None)


class Free(Plain):
    """Takes no text: "no" is truthy to a node that only tests its answer."""

    name = "free"

    @classmethod
    def matches(cls, question: Question) -> bool:
        return True

    @property
    def answers(self) -> Answers:
        return self.question.answers or _YES_OR_NO

    def _read_items(self) -> list[Item]:
        return [Item(allowed=(Verdict.APPROVE, Verdict.REJECT))]
