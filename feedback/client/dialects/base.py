"""What all dialects share: the things to decide, and the checks on a decision."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from feedback.client.dialects.edits import check_edit
from feedback.client.dialects.shapes import narrowed_to, response_schema_with, schema_at
from feedback.client.documents import Path, same, value_at
from feedback.client.errors import Invalid
from feedback.client.wire.deliveries import Refill
from feedback.client.wire.requests import (
    ActionDecision,
    Answers,
    RequestDraft,
    RequestState,
    Verdict,
    VoteDraft,
)

EXPIRY_MESSAGE = "Nobody decided before the deadline."


@dataclass(frozen=True)
class Question:
    prompt: Any
    response_schema: dict[str, Any] | None = None
    options: list[Any] | None = None
    answers: Answers | None = None
    masked: Sequence[Path] = ()
    fingerprint: str = ""
    request_id: str = ""

    @classmethod
    def of(cls, draft: RequestDraft, **rest: Any) -> Self:
        return cls(draft.prompt, draft.response_schema, draft.options, draft.answers, **rest)


@dataclass(frozen=True)
class Item:
    """One thing to decide: a tool call, or the question as a whole (`name` is then None)."""

    allowed: tuple[Verdict, ...]
    name: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    args_path: Path = ()
    args_schema: dict[str, Any] | None = None
    description: str = ""
    tool_call_id: str | None = None


@dataclass(frozen=True)
class Answer:
    value: Any
    refills: Sequence[Refill] = ()


class Dialect(ABC):
    name: ClassVar[str]
    #: Whether the prompt is a list of calls, in a shape that a library defines.
    structured: ClassVar[bool] = True
    #: Whether each call's arguments are exactly what the tool of that name will be given.
    names_tools: ClassVar[bool] = False
    #: Whether the `response_schema` says what may be answered, and not only what tools take.
    needs_schema: ClassVar[bool] = False

    def __init__(self, question: Question) -> None:
        self.question = question

    @classmethod
    @abstractmethod
    def matches(cls, question: Question) -> bool: ...

    @abstractmethod
    def _read_items(self) -> list[Item]: ...

    @abstractmethod
    def _build(self, actions: Sequence[ActionDecision]) -> Any: ...

    def args_in(self, answer: Any) -> Iterator[tuple[Item, Path]]:
        """Each call whose arguments the answer holds, as after an edit, with their path in it."""
        for index, item in enumerate(self.items):
            with suppress(LookupError):
                value_at(answer, path := self._args_path_in_answer(index))
                yield item, path

    def approved_by(self, answer: Any) -> Iterator[tuple[Item, dict[str, Any]]]:
        """The calls that an answer lets run, each with the arguments that it may run with."""
        for index, item in enumerate(self.items):
            if self._approves(answer, index):
                try:
                    yield item, value_at(answer, self._args_path_in_answer(index))
                except LookupError:
                    yield item, item.args

    def _approves(self, answer: Any, index: int) -> bool:
        return False

    def _args_path_in_answer(self, index: int) -> Path:
        raise LookupError(index)

    def check_question(self) -> None:  # noqa: B027
        """Raise `Invalid` if the question offers an answer that its own agent would refuse."""

    @cached_property
    def items(self) -> list[Item]:
        items, root = self._read_items(), self.question.response_schema
        if root is None or self.needs_schema:
            return items
        found = (schema_at(root, self._args_path_in_answer(index)) for index in range(len(items)))
        return [
            replace(item, args_schema=schema) if schema else item
            for item, schema in zip(items, found, strict=True)
        ]

    def schema_for(self, find: Callable[[str], dict[str, Any] | None]) -> dict[str, Any] | None:
        """A `response_schema` that checks edits against the tools' schemas from `find`."""
        if self.needs_schema:
            return None
        known, schemas = {name: find(name) for name in {str(i.name) for i in self.items}}, {}
        for index, item in enumerate(self.items):
            schema = known[str(item.name)] if Verdict.EDIT in item.allowed else None
            if schema := schema and (
                schema if self.names_tools else narrowed_to(item.args, schema)
            ):
                schemas[self._args_path_in_answer(index)] = schema
        return response_schema_with(schemas) if schemas else None

    @property
    def can_refuse(self) -> bool:
        """Whether the agent can be told of a rejection.

        The request itself can always be rejected.
        """
        return all(Verdict.REJECT in item.allowed for item in self.items)

    def masked_in(self, item: Item) -> list[Path]:
        """The masked places within an item's arguments."""
        depth = len(item.args_path)
        return [path[depth:] for path in self.question.masked if path[:depth] == item.args_path]

    def read(
        self, vote: VoteDraft, proposal: Sequence[ActionDecision] | None = None
    ) -> list[ActionDecision]:
        """A checked decision for each item. Raises `Invalid` if the agent could not use the vote.

        Where a revision shows a `proposal`, approving an item is a vote for what is proposed for
        it.
        """
        given = self._spread(vote)
        if proposal:
            given = [_as_shown(*pair) for pair in zip(given, proposal, strict=True)]
        if all(action.decision is Verdict.REJECT and not action.has_value for action in given):
            return given
        checked = []
        for index, (item, action) in enumerate(zip(self.items, given, strict=True)):
            try:
                checked.append(self._check(item, action))
            except Invalid as error:
                raise error.under(f"actions.{index}") if vote.actions else error from None
        return checked

    def refusal(self, message: str) -> list[ActionDecision]:
        return [ActionDecision(decision=Verdict.REJECT, comment=message) for _ in self.items]

    def answer(self, actions: Sequence[ActionDecision]) -> Answer | None:
        """What the agent gets. None for a rejection that the agent has no way to receive."""
        if outcome_of(actions) is RequestState.REJECTED and not self.can_refuse:
            return None
        value = self._build(actions)
        refills = [
            Refill(source=[*item.args_path, *path], target=[*target, *path])
            for item, target in self.args_in(value)
            for path in self.masked_in(item)
        ]
        return Answer(value, refills)

    def _spread(self, vote: VoteDraft) -> list[ActionDecision]:
        count = len(self.items)
        if vote.actions is None:
            if count > 1 and vote.decision in {Verdict.EDIT, Verdict.RESPOND}:
                raise Invalid.field("actions", f"is needed to {vote.decision} among {count} calls")
            fields = vote.model_fields_set & set(ActionDecision.model_fields)
            return [ActionDecision(**{name: getattr(vote, name) for name in fields})] * count
        if len(vote.actions) != count:
            raise Invalid.field("actions", f"must hold one decision for each of {count} calls")
        shared = {"comment": vote.comment} if vote.comment else {}
        return [a if a.comment else a.model_copy(update=shared) for a in vote.actions]

    def _check(self, item: Item, action: ActionDecision) -> ActionDecision:
        if action.decision not in item.allowed:
            offered = ", ".join(item.allowed) or "only a rejection of the whole request"
            raise Invalid.field("decision", f"cannot be {action.decision} here; use {offered}")
        if action.has_value != (action.decision in {Verdict.EDIT, Verdict.RESPOND}):
            cause = "does not go with" if action.has_value else "is required with"
            raise Invalid.field("value", f"{cause} {action.decision}")
        if action.decision is Verdict.RESPOND:
            return self._check_response(action)
        if action.decision is Verdict.EDIT:
            check_edit(item.args, action.value, item.args_schema, self.masked_in(item))
            if same(item.args, action.value):
                return as_verdict(action, Verdict.APPROVE)
        return action

    def _check_response(self, action: ActionDecision) -> ActionDecision:
        if not isinstance(action.value, str) or not action.value.strip():
            raise Invalid.field("value", "must be the text to send in place of the tool's result")
        return action


def _as_shown(action: ActionDecision, proposed: ActionDecision) -> ActionDecision:
    if action.decision is not Verdict.APPROVE or action.has_value:
        return action
    return proposed.model_copy(update={"comment": action.comment} if action.comment else {})


def as_verdict(action: ActionDecision, verdict: Verdict) -> ActionDecision:
    """The plain approval or rejection that a decision with a value amounts to."""
    kept = {"comment": action.comment} if action.comment else {}
    return ActionDecision.model_validate({"decision": verdict, **kept})


def outcome_of(actions: Sequence[ActionDecision]) -> RequestState:
    verdicts = {action.decision for action in actions}
    if verdicts == {Verdict.REJECT}:
        return RequestState.REJECTED
    if verdicts <= {Verdict.APPROVE, Verdict.EDIT}:
        return RequestState.APPROVED
    return RequestState.ANSWERED


def is_call(value: Any, name_key: str) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get(name_key), str)
        and isinstance(value.get("args"), dict)
    )


def description_in(value: dict[str, Any]) -> str:
    description = value.get("description")
    return description if isinstance(description, str) else ""
