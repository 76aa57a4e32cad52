"""What auto rules make of a request. Wherever there is doubt, a person decides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import Field

from feedback.client.wire.base import Identifier, Wire
from feedback.domain.queue_names import queue_key
from reviews.domain.conditions import Call, Truth, all_hold
from reviews.domain.policy import Message, Policy
from reviews.domain.queue_rules import Conditions


class AutoRule(Wire):
    conditions: Conditions = Field(description="All must hold.")
    decision: Literal["approve", "reject"]
    queue: Identifier | None = Field(default=None, description="`null` means every queue.")
    comment: Message | None = Field(default=None, description="Goes to the agent.")
    shadow: bool = Field(default=False, strict=True, description="Only note what it would do.")
    sample_one_in: int | None = Field(
        default=None, strict=True, ge=2, le=10**6, description="Every Nth match goes to a person."
    )


class Effect(StrEnum):
    DECIDED = "decided"
    SAMPLED = "sampled"
    SHADOW = "shadow"


@dataclass(frozen=True)
class Case:
    calls: Sequence[Call]
    #: Every queue that one of the calls belongs in, by name.
    queues: Mapping[str, Policy]
    #: Whether the question has an answer that means yes.
    takes_approval: bool = True


def matching(rules: Mapping[str, AutoRule], case: Case) -> Iterator[str]:
    """The names of the shadow rules that match, and then of the one live rule that has its way."""
    truths = {name: _test(rule, case) for name, rule in rules.items()}
    refusals = {n: truths[n] for n, r in rules.items() if r.decision == "reject" and not r.shadow}
    may_approve = max(refusals.values(), default=Truth.NO) is Truth.NO
    matched = [
        name
        for name, rule in rules.items()
        if truths[name] is Truth.YES and (may_approve or rule.decision == "reject")
    ]
    yield from (name for name in matched if rules[name].shadow)
    yield from [name for name in matched if not rules[name].shadow][:1]


def cannot_read(rule: AutoRule, case: Case) -> bool:
    return _test(rule, case) is Truth.UNREADABLE


def _test(rule: AutoRule, case: Case) -> Truth:
    """One call is enough to reject a request. To approve it takes all of them."""
    if not _is_in_its_queue(rule, case):
        return Truth.NO
    truths = (all_hold(rule.conditions, call) for call in case.calls)
    if rule.decision == "reject":
        return max(truths, default=Truth.NO)
    policy, *others = case.queues.values()
    may_approve = case.takes_approval and not others and policy.approvals_required == 1
    return min(truths) if may_approve else Truth.NO


def _is_in_its_queue(rule: AutoRule, case: Case) -> bool:
    """Where a desk holds both `Payments` and `payments`, a refusal holds in both."""
    if rule.queue is None or rule.queue in case.queues:
        return True
    return rule.decision == "reject" and queue_key(rule.queue) in map(queue_key, case.queues)


def barring(rules: Mapping[str, AutoRule], *, asked: Case, edited: Case) -> str | None:
    """The name of a rule that would have rejected an edit, had the agent asked for it.

    Not one that also matches what was asked: a person was then meant to have the last word.
    """
    for name, rule in rules.items():
        is_live_refusal = rule.decision == "reject" and not rule.shadow
        if is_live_refusal and _test(rule, edited) is Truth.YES and _test(rule, asked) < Truth.YES:
            return name
    return None


def effect_of(rule: AutoRule, *, match_number: int) -> Effect:
    if rule.shadow:
        return Effect.SHADOW
    is_sampled = rule.sample_one_in is not None and match_number % rule.sample_one_in == 0
    return Effect.SAMPLED if is_sampled else Effect.DECIDED
