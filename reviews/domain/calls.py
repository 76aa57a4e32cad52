"""A question in any dialect, as the calls that conditions are tested on."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from feedback.client.dialects import Dialect, Item
from feedback.client.dialects.approval import DeskApproval
from feedback.client.wire.requests import ActionDecision, Verdict
from reviews.domain.conditions import HIDDEN, Call

#: Rules run while the project's lock is held, so they read no more than this.
MOST_CALLS = 100


def calls_asked(dialect: Dialect, graph: str | None) -> list[Call]:
    if len(dialect.items) > MOST_CALLS:
        return [Call(graph, HIDDEN, HIDDEN, masked=[()])]
    return [_as_asked(dialect, item, graph) for item in dialect.items]


def calls_sent(
    dialect: Dialect, graph: str | None, actions: Sequence[ActionDecision]
) -> list[Call]:
    """What a proposal would let happen. A refused call lets nothing happen.

    A response to a tool call stands in for that call's result, so it counts as the call. A response
    to any other question may well hold the amount itself, so it counts beside the question.
    """
    if len(dialect.items) > MOST_CALLS:
        return calls_asked(dialect, graph)
    calls = []
    for item, action in zip(dialect.items, actions, strict=True):
        if action.decision is Verdict.EDIT:
            calls.append(_call(dialect, item, graph, action.value))
        elif action.decision is not Verdict.REJECT:
            calls.append(_as_asked(dialect, item, graph))
        if action.decision is Verdict.RESPOND and not dialect.structured:
            calls.append(Call(graph, None, action.value))
    return calls


def takes_approval(dialect: Dialect) -> bool:
    return all(Verdict.APPROVE in item.allowed for item in dialect.items)


def _as_asked(dialect: Dialect, item: Item, graph: str | None) -> Call:
    return _call(dialect, item, graph, item.args if dialect.structured else dialect.question.prompt)


def _call(dialect: Dialect, item: Item, graph: str | None, args: Any) -> Call:
    types = dialect.question.prompt.get("types") if isinstance(dialect, DeskApproval) else None
    if isinstance(types, dict):
        args = {n: _decimal(v) if types.get(n) == "decimal" else v for n, v in args.items()}
    return Call(graph, item.name, args, dialect.masked_in(item))


def _decimal(value: Any) -> Any:
    """Only text that the agent declared to be a decimal is a number: a postcode is not."""
    try:
        number = Decimal(value) if isinstance(value, str) else None
    except InvalidOperation:
        return value
    return number if number is not None and number.is_finite() else value
