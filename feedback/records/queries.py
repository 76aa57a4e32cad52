from uuid import UUID

from django.db.models import QuerySet

from feedback.client.errors import NotFound
from feedback.client.wire.base import Page
from feedback.client.wire.events import FeedbackEvent, FeedbackQuery
from feedback.domain.actors import Actor, Permission
from feedback.log.fields import document_contains
from feedback.log.queries import page_of
from feedback.records.models import Event
from feedback.records.threads import on_thread
from feedback.records.visibility import events_visible_to, require_reader

_LOOKUPS = {
    "created_after": "created_at__gte",
    "created_before": "created_at__lt",
    "occurred_after": "occurred_at__gte",
    "occurred_before": "occurred_at__lt",
    "status": "status__in",
}


def find_event(feedback_id: UUID, *, actor: Actor) -> Event:
    event = Event.objects.filter(project=actor.project_id, pk=feedback_id).first()
    if event is None:
        raise NotFound(f"There is no feedback {feedback_id}.")
    require_reader(actor, event, "feedback")
    return event


def events_of(actor: Actor) -> QuerySet[Event]:
    actor.require(Permission.READ)
    return Event.objects.filter(events_visible_to(actor), project=actor.project_id)


def events_matching(query: FeedbackQuery, *, actor: Actor) -> QuerySet[Event]:
    filters = query.model_dump(exclude_defaults=True, exclude={"text", "order", "limit", "cursor"})
    events = events_of(actor)
    if thread_id := filters.pop("thread_id", None):
        events = events.filter(on_thread(actor.project_id, thread_id))
    events = events.filter(**{_LOOKUPS.get(name, name): v for name, v in filters.items()})
    if query.text is None:
        return events
    return events.filter(
        document_contains("payload", query.text) | document_contains("resolution", query.text)
    )


def search_events(query: FeedbackQuery, *, actor: Actor) -> Page[FeedbackEvent]:
    return page_of(
        events_matching(query, actor=actor),
        query,
        lambda page: [event.as_wire() for event in page],
        newest_first=query.order == "newest",
    )
