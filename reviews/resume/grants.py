"""What the new holder of a thread's lease is told about the thread's answers."""

from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from feedback.client.wire.deliveries import DeliveryState
from feedback.client.wire.requests import RequestState
from feedback.client.wire.threads import Lease
from feedback.log.statements import ID, prepared
from reviews.models import Delivery, Request, Thread


def lease_on(thread: Thread) -> Lease:
    unanswered = set(_unanswered(thread.id)) if thread.paused_at else set()
    return Lease(
        token=thread.lease_token,
        seconds=settings.LEASE_SECONDS,
        abandoned=[each for each in thread.paused_at if each in unanswered],
        has_answers=bool(_an_unsettled_delivery(thread.id)),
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
