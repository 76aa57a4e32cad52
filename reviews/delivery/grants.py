"""What the new holder of a thread's lease is told about the thread's answers."""

from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from feedback.client.wire.deliveries import DeliveryState
from feedback.client.wire.requests import RequestState
from feedback.client.wire.threads import Lease
from feedback.db.statements import ID, prepared
from feedback.records import tombstones
from feedback.records.tombstones import Kind
from reviews.models import Delivery, Request, Thread


def lease_on(thread: Thread) -> Lease:
    unanswered = set(_unanswered(thread.id)) if thread.paused_at else set()
    has_answers = bool(_an_unsettled_delivery(thread.id))
    erased_at = tombstones.erased_at(thread.project_id, (Kind.CONVERSATION, thread.name))
    if erased_at is not None:
        requests = Request.objects.filter(thread=thread)
        unanswered |= set(thread.paused_at) - set(requests.values_list("interrupt_id", flat=True))
        is_asking = requests.filter(state=RequestState.PENDING).exists()
        if is_asking or has_answers or thread.held_messages:  # The erasure left these.
            erased_at = None
    return Lease(
        token=thread.lease_token,
        seconds=settings.LEASE_SECONDS,
        abandoned=[each for each in thread.paused_at if each in unanswered],
        has_answers=has_answers,
        erased_at=erased_at,
    )


@prepared(ID)
def _unanswered(thread_id: UUID) -> QuerySet[Request, str | None]:
    """The interrupts whose latest request has closed, and will deliver nothing."""
    later = Request.objects.filter(
        thread=thread_id, interrupt_id=OuterRef("interrupt_id"), position__gt=OuterRef("position")
    )
    dismissed = Q(delivery__dismissed=True) & ~Q(delivery__state=DeliveryState.DELIVERED.value)
    given_up = dismissed | Q(delivery__state=DeliveryState.STALE.value)
    closed = Request.objects.filter(thread=thread_id).exclude(state=RequestState.PENDING.value)
    found = closed.filter(Q(delivery=None) | given_up, ~Exists(later))
    return found.values_list("interrupt_id", flat=True)


@prepared(ID)
def _an_unsettled_delivery(thread_id: UUID) -> QuerySet[Delivery, UUID]:
    return Delivery.objects.unsettled().filter(thread=thread_id).values_list("id", flat=True)[:1]
