"""Which queues must approve a request. Each of its calls gets the rules that it would get alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from feedback.client.wire.base import Identifier, Wire
from reviews.domain.conditions import Call, Condition, Truth, all_hold
from reviews.domain.policy import Policy

Conditions = Annotated[list[Condition], Field(min_length=1, max_length=20)]


class QueueRule(Wire):
    conditions: Conditions = Field(description="All must hold.")
    queue: Identifier
    order: int = Field(default=100, strict=True, ge=0, le=10**6, description="Lowest goes first.")


def queues_for(calls: Sequence[Call], rules: Sequence[QueueRule], *, named: str) -> list[str]:
    """The queues that the calls belong in. `rules` are in order; `named` is the agent's choice."""
    touched = {queue for call in calls for queue in _queues_for(call, rules, named)}
    in_order = dict.fromkeys([*(rule.queue for rule in rules), named])
    return [queue for queue in in_order if queue in touched]


def _queues_for(call: Call, rules: Sequence[QueueRule], named: str) -> Iterator[str]:
    """A rule that cannot read its field adds its queue: "8000" is no way round "over 500"."""
    for rule in rules:
        truth = all_hold(rule.conditions, call)
        if truth is not Truth.NO:
            yield rule.queue
        if truth is Truth.YES:
            return
    yield named


def itinerary(touched: Sequence[str], policies: Mapping[str, Policy]) -> list[str]:
    """The queues to pass through, leaving out each one that another's policy covers."""
    kept: list[str] = []
    for name in touched:
        if not any(policies[other].covers(policies[name]) for other in kept):
            kept = [other for other in kept if not policies[name].covers(policies[other])]
            kept.append(name)
    return kept
