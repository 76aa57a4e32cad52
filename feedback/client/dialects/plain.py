"""Questions with no shape of their own: a choice, a form, or a bare yes or no."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from feedback.client.dialects.base import Dialect, Item, Question, as_verdict
from feedback.client.dialects.schemas import faults_against, resolve
from feedback.client.documents import dotted, same
from feedback.client.errors import Invalid
from feedback.client.wire.requests import ActionDecision, Answers, Verdict

_YES_OR_NO = Answers(approve=True, reject=False)


class PlainDialect(Dialect):
    structured = False
    needs_schema = True

    @property
    def answers(self) -> Answers | None:
        """What Approve and Reject send, if the question has a value for both."""
        given = self.question.answers
        return given if given and given.has_approve else None

    @cached_property
    def _sent_by(self) -> dict[Verdict, Any]:
        """The value behind each verdict that has one."""
        answers = self.answers or self.question.answers
        return {Verdict(name): v for name, v in answers.model_dump().items()} if answers else {}

    def check_question(self) -> None:
        given = self.question.answers
        if given and not given.has_approve and self.question.options is None:
            raise Invalid.field("answers.approve", "is required, unless there are `options`")
        for verdict, value in self._sent_by.items() if given else ():
            self._check_fit(value, f"answers.{verdict}")

    def _read_items(self) -> list[Item]:
        return [Item(allowed=(*self._sent_by, Verdict.RESPOND))]

    def _check_response(self, action: ActionDecision) -> ActionDecision:
        """Picking the value that Approve or Reject sends counts as that verdict."""
        self._check_fit(action.value, "value")
        for verdict, value in self._sent_by.items():
            if same(action.value, value):
                return as_verdict(action, verdict)
        return action

    def _check_fit(self, value: Any, field: str) -> None:
        schema = self.question.response_schema
        if schema is not None and (faults := faults_against(schema, value)):
            raise Invalid.fields((dotted(field, *path), cause) for path, cause in faults)

    def _build(self, actions: Sequence[ActionDecision]) -> Any:
        (action,) = actions
        is_own = action.decision is Verdict.RESPOND
        return action.value if is_own else self._sent_by[action.decision]


class Choice(PlainDialect):
    name = "choice"

    @classmethod
    def matches(cls, question: Question) -> bool:
        return question.options is not None

    def _check_response(self, action: ActionDecision) -> ActionDecision:
        for option in self.question.options or ():
            if same(option, action.value):
                return super()._check_response(action.model_copy(update={"value": option}))
        raise Invalid.field("value", "must be one of the request's options")


class Form(PlainDialect):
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


class Free(PlainDialect):
    """A yes or a no.

    Text is not accepted, because "no" is truthy to a node that tests its answer.
    """

    name = "free"

    @classmethod
    def matches(cls, question: Question) -> bool:
        return True

    @property
    def answers(self) -> Answers:
        return self.question.answers or _YES_OR_NO

    def _read_items(self) -> list[Item]:
        return [Item(allowed=(Verdict.APPROVE, Verdict.REJECT))]
