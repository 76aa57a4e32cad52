"""Closing what is open on events that are being erased, and letting go of their threads."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from feedback.client.errors import ThreadBusy
from feedback.client.wire.requests import RequestState
from feedback.client.wire.threads import Outcome
from feedback.log.registry import Erasing
from feedback.log.writing import Log
from reviews.actions.closing import cancel
from reviews.live import announce_request
from reviews.models import Delivery, Ending, Request, Thread
from reviews.models.deliveries import DeliveryQuerySet
from reviews.resume.outcomes import record_outcome
from reviews.resume.wakeups import wake_resumers


def held(project_id: UUID, erasing: Erasing) -> Iterable[UUID]:
    """A run that is under way would report its text again, and age alone loses no answer."""
    requests = _requests(project_id, erasing)
    running = Q(thread__lease_ends_at__gt=Now())
    undelivered = Q(delivery__in=Delivery.objects.unsettled() | Delivery.objects.flagged())
    kept = requests.filter(running | undelivered if erasing.by_age else running)
    return kept.values_list("event", flat=True)


def close_and_detach(log: Log, erasing: Erasing) -> None:
    requests = _requests(log.actor.project_id, erasing)
    threads = _lock_threads(log, requests, erasing)
    for request in requests.select_related("event").order_by("position"):
        if request.state == RequestState.PENDING:
            cancel(log, request, Request.Cause.CANCELLED)
        announce_request(request.project_id, request.id)
    _settle(log, Delivery.objects.filter(request__in=requests))
    Ending.objects.filter(request__in=requests).delete()
    requests.update(thread=None)
    _drop_held_messages(threads, erasing)
    _forget(threads, erasing)


def _requests(project_id: UUID, erasing: Erasing) -> QuerySet[Request]:
    return Request.objects.filter(project=project_id, event__in=erasing.events)


def _lock_threads(log: Log, requests: QuerySet[Request], erasing: Erasing) -> list[UUID]:
    """A lease takes no project lock, so one may have been granted since `held` looked."""
    named = Q(pk__in=requests.values("thread"))
    if erasing.thread_id is not None:
        named |= Q(name=erasing.thread_id)
    threads = Thread.objects.filter(named, project=log.actor.project_id)
    locked = list(threads.select_for_update().values_list("pk", flat=True))
    if threads.filter(lease_ends_at__gt=Now()).exists():
        raise ThreadBusy("The thread is being run. Erase again when the run has ended.")
    return locked


def _settle(log: Log, deliveries: DeliveryQuerySet) -> None:
    for delivery in (deliveries.waiting() | deliveries.flagged()).select_related("thread"):
        if delivery.is_flagged:
            facts = {"delivery_id": delivery.id, "request_id": delivery.request_id}
            log.append("delivery.dismissed", about=delivery.request.event_id, facts=facts)
        else:
            record_outcome(log, delivery, Outcome(state="stale"), is_erasure=True)
        wake_resumers(delivery.project_id, delivery.thread.graph)
    if deliveries.exists():
        nameless = Thread.nameless(log.actor.project_id)
        Thread.objects.bulk_create([nameless], ignore_conflicts=True)
        deliveries.update(thread=nameless, lease_token=None, last_error=None, retry_at=None)


def _drop_held_messages(thread_ids: list[UUID], erasing: Erasing) -> None:
    """Age alone leaves those that an open request still shows."""
    threads = Thread.objects.filter(pk__in=thread_ids)
    if erasing.by_age:
        is_open = Request.objects.filter(thread=OuterRef("pk"), state=RequestState.PENDING)
        threads = threads.filter(~Exists(is_open))
    threads.update(held_messages=[])


def _forget(thread_ids: list[UUID], erasing: Erasing) -> None:
    """Age alone does not take one that may hold a question which was never reported."""
    unused = Thread.objects.filter(
        ~Exists(Request.objects.filter(thread=OuterRef("pk"))), pk__in=thread_ids
    )
    (unused.filter(inspect_at=None) if erasing.by_age else unused).delete()
