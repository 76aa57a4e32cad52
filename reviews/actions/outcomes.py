"""Giving a request its outcome: by a vote, at its deadline, or by cancelling it."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from feedback.access.queries import actor_names, keys_of_agent
from feedback.client.dialects.base import EXPIRY_MESSAGE
from feedback.client.errors import AlreadyClosed, Forbidden
from feedback.client.wire.events import FeedbackStatus
from feedback.client.wire.requests import ActionDecision, RequestState
from feedback.db.statements import insert_all, save_columns
from feedback.domain.actors import Actor, Permission
from feedback.extensions.redaction import redact
from feedback.learning.actions.signals import SignalDraft
from feedback.log.writing import Log, writing
from feedback.records.actions import advance
from feedback.records.visibility import require_writer
from reviews.actions.signals import draft_signals, record_signals
from reviews.entries import CLOSED_CONTENT
from reviews.models import Delivery, Ending, Request
from reviews.models.decisions import drafts_on
from reviews.queries import find_request
from reviews.wakeups import gather_answers, wake_resumers

_ENTRY_TYPES = {
    RequestState.EXPIRED: "request.expired",
    RequestState.CANCELLED: "request.cancelled",
}


def close(
    log: Log,
    request: Request,
    state: RequestState,
    *,
    actions: Sequence[ActionDecision] = (),
    signals: Sequence[SignalDraft] | None = None,
) -> None:
    """Give a request its one outcome and, if a graph or a tool call waits for it, a delivery.

    The row, its entry and the delivery are written in the caller's transaction. The wake-up is sent
    once that has committed.
    """
    if not request.is_pending:
        raise already_closed(request)
    request.state, request.closed_at, request.closed_by = state.value, log.now, log.actor.id
    request.actions = [action.as_input() for action in actions]
    request.shortfall = delivery = None
    if actions and (answer := request.form.answer(actions)):
        request.has_answer, request.answer = True, answer.value
        request.refills = [refill.model_dump() for refill in answer.refills]
        if request.thread_id is not None:
            delivery = Delivery(project_id=request.project_id, thread_id=request.thread_id)
            if request.collect_within is not None:
                delivery.collect_by = log.now + timedelta(seconds=request.collect_within)
    save_columns(request, "state", "closed_at", "closed_by", "cause", "shortfall", *CLOSED_CONTENT)
    entry = log.append(
        _ENTRY_TYPES.get(state, "request.decided"),
        about=request.event_id,
        facts={
            "request_id": request.id,
            "closed_as": state,
            "cause": request.cause,
            "delivery_id": delivery and delivery.id,
            **({"collect_by": delivery.collect_by} if delivery and delivery.is_call else {}),
        },
        # Programs act on `state`, so it is content, which an erasure removes with the answer.
        content={name: getattr(request, name) for name in ("state", *CLOSED_CONTENT)},
    )
    _delete_drafts_on(request)
    _move_event(log, request, awaits_delivery=delivery is not None)
    if delivery is not None:
        delivery.request, delivery.position = request, entry.position
        insert_all([delivery])
    else:
        note_ending(request, request.state, request.reason or request.cause)
    if request.thread_id and request.is_pause and not gather_answers(request.thread_id):
        wake_resumers(request.project_id, str(request.event.graph_id))
    if actions:
        record_signals(log, request, signals)


def _move_event(log: Log, request: Request, *, awaits_delivery: bool) -> None:
    """An approved or answered request's event is resolved only once the answer is delivered."""
    if request.state not in {RequestState.APPROVED, RequestState.ANSWERED}:
        advance(log, request.event, FeedbackStatus(request.state))
        return
    advance(log, request.event, FeedbackStatus.HANDLED)
    if not awaits_delivery:
        advance(log, request.event, FeedbackStatus.RESOLVED)


def _delete_drafts_on(request: Request) -> None:
    """A bulk draft is kept while any of its other requests is open."""
    for draft in drafts_on(request.id):
        if not draft.requests.filter(state=RequestState.PENDING).exists():
            draft.delete()


def note_ending(request: Request, state: str, cause: str | None) -> None:
    """Keep how a pause's request ended, so that the thread's next resumer is told."""
    if request.is_pause:
        insert_all([Ending(request=request, thread_id=request.thread_id, state=state, cause=cause)])


def cancel_request(request_id: UUID, *, reason: str | None = None, actor: Actor) -> Request:
    """Withdraw a request that is still pending. Nothing is delivered."""
    actor.require(Permission.WRITE)
    reason = redact(reason) or None
    with writing(actor) as log:
        # Graph access covers only threads, so this error must not suggest asking for it.
        threadless = Request.objects.filter(project=actor.project_id, thread=None, pk=request_id)
        if actor.is_key and threadless.exclude(owner__in=[*keys_of_agent(actor)]).exists():
            raise Forbidden("Only the agent that filed this request, or an admin, can cancel it.")
        request = find_request(request_id, actor=actor)
        require_writer(actor, request.event, "request")
        if request.state != RequestState.CANCELLED:
            cancel(log, request, Request.Cause.CANCELLED, reason)
    return request


def cancel(log: Log, request: Request, cause: Request.Cause, reason: str | None = None) -> None:
    request.cause, request.reason = cause.value, reason
    close(log, request, RequestState.CANCELLED)


def expire_request(feedback_id: UUID, *, project_id: UUID) -> Request:
    """Refuse a request that nobody decided in time. A closed request is left as it is."""
    with writing(Actor.system(project_id)) as log:
        request = Request.objects.select_related("event").get(event=feedback_id)
        if request.is_pending:
            message = request.latest_revision().rules.expiry_message or EXPIRY_MESSAGE
            refusal = request.form.refusal(message)
            signals = draft_signals(request, refusal, by_a_person=False, expired=True)
            close(log, request, RequestState.EXPIRED, actions=refusal, signals=signals)
    return request


def already_closed(request: Request) -> AlreadyClosed:
    """The error for whoever came too late. It says who closed the request, and how."""
    closed_by = str(request.closed_by)
    name = actor_names([closed_by])[closed_by]
    detail = (
        "This request expired before it was decided."
        if request.state == RequestState.EXPIRED
        else f"This request was already {request.state} by {name}."
    )
    return AlreadyClosed(detail, state=request.state, closed_by=name)
