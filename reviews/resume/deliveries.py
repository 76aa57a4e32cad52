"""A claimed delivery, from its resumer's renewals to its end."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models.functions import Now

from feedback.client.errors import Invalid, LeaseLost
from feedback.client.wire.threads import Finish, Lease, Outcome, Renewal
from feedback.domain.actors import Actor, Permission
from feedback.domain.retries import back_off
from feedback.log.fields import in_seconds
from feedback.log.transactions import atomic_write
from feedback.log.writing import writing
from reviews.live import announce_request
from reviews.models import Delivery, Resumer, Thread
from reviews.queries import find_delivery
from reviews.resume.claims import MOST_TRIES
from reviews.resume.outcomes import record_outcome, redact_outcome
from reviews.resume.threads import apply_sighting, check_sighting
from reviews.resume.wakeups import wake_resumers


def renew_delivery(delivery_id: UUID, renewal: Renewal, *, actor: Actor) -> Lease:
    """Extend the lease, and note if the graph is about to be resumed."""
    delivery = _find_claimed(delivery_id, renewal.token, actor)
    if not renewal.attempted:
        _stop_if_overdue(delivery, renewal.token)
    thread = delivery.thread
    with atomic_write():
        Thread.objects.filter(pk=thread.pk).renew(renewal.token)
        if renewal.attempted:
            Delivery.objects.filter(pk=delivery.pk).update(attempted=True)
        else:
            # A runner that is busy does not come to claim, but it is no less alive.
            resumers = Resumer.objects.filter(project=thread.project_id, graph=thread.graph)
            resumers.filter(name=thread.holder).update(seen_at=Now())
    return Lease(token=renewal.token, seconds=settings.LEASE_SECONDS)


def _stop_if_overdue(delivery: Delivery, token: int) -> None:
    """Take the lease from a run that has gone on too long. It can then write nothing more."""
    limit = Now() - timedelta(seconds=settings.RESUME_TIMEOUT)
    if not Delivery.objects.filter(pk=delivery.pk, started_at__lt=limit).exists():
        return
    cause = f"The resumed run took longer than {settings.RESUME_TIMEOUT:g} seconds."
    with writing(Actor.system(delivery.project_id)) as log:
        Thread.objects.filter(pk=delivery.thread_id).release(token)
        record_outcome(log, delivery, Outcome(state="needs_operator", cause=cause))
    raise LeaseLost(cause)


def finish_delivery(delivery_id: UUID, finish: Finish, *, actor: Actor) -> Delivery:
    """Record the outcome and the thread's next questions together, and give up the lease."""
    delivery = _find_claimed(delivery_id, finish.token, actor)
    outcome = redact_outcome(finish)
    try:
        sighting = check_sighting(delivery.thread, finish.thread, actor=actor)
    except Invalid as error:
        raise error.under("thread") from None
    with writing(actor) as log:
        requests = apply_sighting(log, sighting, token=finish.token)
        if outcome.answer_refused:
            Delivery.objects.filter(pk=delivery.pk).update(attempted=False)
        if outcome.state != "waiting":
            new = [request for request in requests if request.position > delivery.position]
            record_outcome(log, delivery, outcome, new)
        elif delivery.tries >= MOST_TRIES:
            record_outcome(log, delivery, outcome.model_copy(update={"state": "failed"}))
        else:
            _put_back(delivery, outcome.cause)
        if Delivery.objects.waiting().filter(thread=delivery.thread_id).exists():
            wake_resumers(actor.project_id, delivery.thread.graph)
    return delivery


def _put_back(delivery: Delivery, cause: str | None) -> None:
    delivery.last_error, delivery.lease_token = cause, None
    Delivery.objects.filter(pk=delivery.pk).update(
        last_error=cause, lease_token=None, retry_at=in_seconds(back_off(delivery.tries))
    )
    announce_request(delivery.project_id, delivery.request_id)


def _find_claimed(delivery_id: UUID, token: int, actor: Actor) -> Delivery:
    """A thread's token is good only for the delivery that it was granted for."""
    actor.require(Permission.RESUME)
    delivery = find_delivery(delivery_id, actor=actor)
    if delivery.lease_token != token:
        raise LeaseLost("This delivery is not held under that token.")
    return delivery
