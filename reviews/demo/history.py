"""Sample history, so that Insights and backtests have something to show. It notifies nobody."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.utils import timezone

from feedback.access.actions import add_member
from feedback.client.errors import DeskError
from feedback.client.wire.requests import Ballot, RequestDraft
from feedback.domain.actors import Actor, Role, Via
from feedback.domain.signal_rules import SignalRule
from feedback.learning import actions as learning
from feedback.learning.policy import LearningSettings
from feedback.records.actions import submit_batch
from reviews import actions
from reviews.demo import samples
from reviews.domain.auto_rules import AutoRule

_REGENERATING = {
    "applies_when": {"action": "regenerate"},
    "threshold": 3,
    "window_seconds": 86400,
    "result_if_met": "blacklist",
}
_SMALL_REFUNDS = {
    "decision": "approve",
    "shadow": True,
    "conditions": [
        {"path": "tool", "operator": "eq", "value": "issue_refund"},
        {"path": "args.amount", "operator": "lt", "value": 50},
    ],
}


def write_history(project_id: UUID) -> None:
    operator, now = Actor.operator(project_id), timezone.now()
    agent = replace(Actor.system(project_id), via=Via.IMPORT)
    reviewer = add_member("sample-reviewer@example.com", role=Role.REVIEWER, actor=operator)
    # The refunds come first: they are what tells a later start that the history is there.
    for number, refund in enumerate(samples.REFUNDS):
        _decide_refund(number, *refund, agent=agent, reviewer=reviewer.as_actor(Via.IMPORT))
    actions.save_rule(
        "Sample: refunds under 50", AutoRule.from_input(_SMALL_REFUNDS), actor=operator
    )
    learning.save_settings(LearningSettings(watch_list=samples.WATCHED), actor=operator)
    _check(submit_batch(list(samples.failures(now)), actor=agent))
    rule = SignalRule.from_input(_REGENERATING)
    learning.save_rule("Sample: keeps being regenerated", rule, actor=operator)
    _check(learning.capture_signals(samples.signals(now), actor=agent))


def _decide_refund(
    number: int, amount: float, reason: str, said: dict[str, Any], *, agent: Actor, reviewer: Actor
) -> None:
    args = {"order": f"S-{901 + number}", "amount": amount, "reason": reason}
    asked = {
        "title": f"Sample: refund ${amount:,.2f} for order {args['order']}",
        "prompt": {"type": "desk_approval", "version": 1, "action": "issue_refund", "args": args},
        "queue": "refunds",
        "execution_context": {"application_id": "sample-cashier"},
    }
    request, _ = actions.file_request(RequestDraft.from_input(asked), actor=agent)
    ballot = {"digest": request.digest, "decision": "approve"} | said
    if ballot["decision"] == "edit":
        ballot["value"] = args | {"amount": amount / 4}
    actions.decide(request.id, Ballot.from_input(ballot), actor=reviewer)


def _check(outcomes: Iterable[object]) -> None:
    for outcome in outcomes:
        if isinstance(outcome, DeskError):
            raise outcome
