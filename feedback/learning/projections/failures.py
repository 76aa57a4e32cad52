"""Tool failures. They are events but not signals, so a subscriber to the log records them."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.client.documents import plain_text
from feedback.client.wire import limits
from feedback.client.wire.events import FeedbackCategory, FeedbackSource
from feedback.db.statements import insert_all
from feedback.domain.actors import Actor
from feedback.learning.models import Failure
from feedback.log.models import Entry, Head
from feedback.log.writing import Log, writing
from feedback.records.models import Event

_POSITIONS_PER_CHUNK = 1000

_FROM_A_TOOL = f'"source":"{FeedbackSource.TOOL}"'


def record_failures(log: Log, entries: Sequence[Entry]) -> None:
    """This runs on every write, so it makes a query only for an entry that may be a failure."""
    received = (entry for entry in entries if entry.type == "feedback.received")
    if ids := [entry.about for entry in received if _FROM_A_TOOL in entry.content.body]:
        _add(Event.objects.filter(pk__in=ids))


def rebuild(project_id: UUID) -> None:
    """Rebuilds in place, a stretch of the log at a time. New failures are recorded as usual."""
    end = Head.objects.get(project=project_id).position
    for start in range(1, end + 1, _POSITIONS_PER_CHUNK):
        within = Q(project=project_id, position__range=(start, start + _POSITIONS_PER_CHUNK - 1))
        with writing(Actor.system(project_id)):
            Failure.objects.filter(within).delete()
            _add(Event.objects.filter(within))


def _add(events: QuerySet[Event]) -> None:
    failed = events.filter(
        source=FeedbackSource.TOOL,
        category__in=(FeedbackCategory.FAILURE, FeedbackCategory.TIMEOUT),
    )
    insert_all([_as_row(event) for event in failed.iterator(100)])


def _as_row(event: Event) -> Failure:
    return Failure(
        event_id=event.id,
        project_id=event.project_id,
        position=event.position,
        producer=event.graph_id or event.application_id or "agent",
        task_type=as_line(event.payload.get("operation")) or "unnamed",
        occurred_at=event.occurred_at,
    )


def as_line(value: object) -> str:
    text = value if isinstance(value, str) else ""
    return plain_text(text, longest=limits.MAX_IDENTIFIER_LENGTH).strip()
