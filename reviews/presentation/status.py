"""A request's status as badges, so that the inbox, the request page and chat say the same."""

from dataclasses import dataclass

from feedback.client.call_rules import LAPSED
from feedback.client.wire.deliveries import DeliveryState, RunOutcome
from feedback.client.wire.requests import RequestState, Verdict
from reviews.models import Delivery, Request


@dataclass(frozen=True)
class Badge:
    label: str
    tone: str
    icon: str


@dataclass(frozen=True)
class RequestStatus:
    decision: Badge
    #: A key of `_DELIVERIES`, or None if the request has no delivery.
    stage: str | None

    @property
    def delivery(self) -> Badge | None:
        return _DELIVERIES[self.stage] if self.stage else None

    @property
    def is_under_way(self) -> bool:
        return self.stage in _UNDER_WAY

    @property
    def overall(self) -> Badge:
        """The one badge to show. A failed or waiting delivery must not look like a success."""
        delivery = self.delivery
        return delivery if delivery and delivery.tone not in {"good", "quiet"} else self.decision


_DECISIONS = {
    RequestState.PENDING: Badge("Open", "open", "open"),
    RequestState.APPROVED: Badge("Approved", "good", "check"),
    RequestState.ANSWERED: Badge("Answered", "good", "reply"),
    RequestState.REJECTED: Badge("Rejected", "quiet", "cross"),
    RequestState.EXPIRED: Badge("Expired", "quiet", "clock"),
    RequestState.CANCELLED: Badge("Cancelled", "quiet", "slash"),
}
_EDITED = Badge("Approved with edits", "good", "check")
_DELIVERIES = {
    "waiting": Badge("Waiting to resume", "warn", "clock"),
    "running": Badge("Resuming", "open", "spinner"),
    "silent": Badge("Resumer is silent", "warn", "clock"),
    "finished": Badge("Finished", "good", "check"),
    "delivered": Badge("Delivered", "good", "check"),
    "paused": Badge("Paused again", "good", "reply"),
    "asked_again": Badge("Asked again", "good", "reply"),
    "run_failed": Badge("Run failed", "bad", "alert"),
    "tool_failed": Badge("Tool failed", "bad", "alert"),
    "tool_not_run": Badge("Tool did not run", "bad", "alert"),
    "tool_unknown": Badge("Tool result unknown", "warn", "alert"),
    "stale": Badge("Thread moved on", "warn", "slash"),
    "changed": Badge("Question changed", "warn", "slash"),
    "failed": Badge("Delivery failed", "bad", "alert"),
    "needs_operator": Badge("Needs an operator", "bad", "alert"),
    "held": Badge("Delivery held", "bad", "alert"),
    "dismissed": Badge("Failed, dismissed", "warn", "slash"),
    "call_waiting": Badge("Waiting for its caller", "warn", "clock"),
    "call_running": Badge("Running", "open", "spinner"),
    "call_silent": Badge("Caller is silent", "warn", "clock"),
    "call_succeeded": Badge("Ran", "good", "check"),
    "call_handed_over": Badge("Handed over", "quiet", "send"),
    "call_failed": Badge("Tool failed", "bad", "alert"),
    "call_not_run": Badge("Tool did not run", "bad", "alert"),
    "call_lapsed": Badge("Approval lapsed", "warn", "clock"),
    "call_unused": Badge("Approval not used", "warn", "slash"),
    "call_unknown": Badge("Outcome unknown", "bad", "alert"),
    "refusal_waiting": Badge("Not yet told", "quiet", "clock"),
    "refusal_told": Badge("Delivered", "good", "check"),
    "refusal_untold": Badge("Never collected", "quiet", "slash"),
}
_UNDER_WAY = {"waiting", "running", "silent", "call_waiting", "call_running", "call_silent"}
_CALL_ENDINGS = {
    "success": "call_succeeded",
    "handed_over": "call_handed_over",
    "error": "call_failed",
    "not_run": "call_not_run",
}


def delivery_of(request: Request) -> Delivery | None:
    return getattr(request, "delivery", None)


def status_of(request: Request) -> RequestStatus:
    is_edited = request.state == RequestState.APPROVED and _has_edits(request)
    decision = _EDITED if is_edited else _DECISIONS[RequestState(request.state)]
    delivery = delivery_of(request)
    if delivery is None or not delivery.is_call:
        return RequestStatus(decision, _stage(delivery) if delivery else None)
    is_approved = request.state == RequestState.APPROVED
    return RequestStatus(decision, (_call_stage if is_approved else _refusal_stage)(delivery))


def _call_stage(delivery: Delivery) -> str:
    match delivery.shown_state:
        case DeliveryState.WAITING:
            return "call_waiting"
        case DeliveryState.RUNNING:
            return "call_silent" if delivery.thread.holder_is_silent else "call_running"
        case DeliveryState.DELIVERED:
            return _CALL_ENDINGS[delivery.tools[0]["status"]]
        case DeliveryState.STALE:
            return "call_lapsed" if delivery.cause == LAPSED.cause else "call_unused"
    return "call_unknown"


def _refusal_stage(delivery: Delivery) -> str:
    stages = {DeliveryState.WAITING: "refusal_waiting", DeliveryState.DELIVERED: "refusal_told"}
    return stages.get(delivery.shown_state, "refusal_untold")


def _has_edits(request: Request) -> bool:
    if request.actions:
        return any(action["decision"] == Verdict.EDIT for action in request.actions)
    # An erasure takes the actions, and leaves the verdict of the vote that closed it.
    return request.decisions.values_list("verdict", flat=True).last() == Verdict.EDIT


def _stage(delivery: Delivery) -> str:
    if delivery.dismissed and not delivery.is_lost_approval:
        return "dismissed"
    if delivery.override is not None:
        return "held"
    if delivery.shown_state == DeliveryState.RUNNING and delivery.thread.holder_is_silent:
        return "silent"
    if delivery.state != DeliveryState.DELIVERED:
        return delivery.shown_state.value
    if delivery.run == RunOutcome.ERROR:
        return "run_failed"
    if trouble := _tool_trouble(delivery):
        return trouble
    if delivery.next_requests:
        return "asked_again"
    return delivery.run or "delivered"


def _tool_trouble(delivery: Delivery) -> str | None:
    """A tool that paused is no trouble: it has only asked another question.

    Some erasures removed the tools' statuses, and left only `is_lost_approval`.
    """
    statuses = {tool["status"] for tool in delivery.tools} - {"success", "paused"}
    if "error" in statuses or (delivery.is_lost_approval and not statuses):
        return "tool_failed"
    if "not_run" in statuses:
        return "tool_not_run"
    return "tool_unknown" if statuses else None
