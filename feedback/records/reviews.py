"""Telling the requests that the desk opens to review an event from those that agents ask."""

from collections.abc import Iterable
from itertools import batched
from uuid import UUID

from feedback.domain.actors import SYSTEM
from feedback.records.models import Event

#: Followed by the event's id, it is the idempotency key of the event's one review.
REVIEW_KEY = "review-of:"

_AT_A_TIME = 500


def is_a_review(event: Event) -> bool:
    is_ours = event.is_request and event.owner == SYSTEM
    return is_ours and (event.idempotency_key or "").startswith(REVIEW_KEY)


def reviews_of(project_id: UUID, events: Iterable[UUID]) -> list[UUID]:
    """The events of the reviews that were opened for these, each with a copy of a payload."""
    ours = Event.objects.filter(project=project_id, is_request=True, owner=SYSTEM)
    return [
        pk
        for keys in batched((f"{REVIEW_KEY}{each}" for each in events), _AT_A_TIME)
        for pk in ours.filter(idempotency_key__in=keys).values_list("pk", flat=True)
    ]
