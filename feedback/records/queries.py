from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.client.errors import NotFound
from feedback.client.wire.events import FeedbackQuery
from feedback.domain.actors import Actor, Permission
from feedback.records.corpus import EVENTS, MINOR_IDS, with_minor_id
from feedback.records.models import BUILT_IN_NAMES, Event
from feedback.records.names import spellings_of
from feedback.records.threads import on_thread
from feedback.records.visibility import events_visible_to, require_reader
from feedback.search.queries import Search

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
    """It tests each event's text, as suits an export. For one page, `scan` asks the index first."""
    filters = query.model_dump(exclude_defaults=True, exclude={"text", "order", "limit", "cursor"})
    events = events_of(actor)
    conditions = [_condition(name, value, actor.project_id) for name, value in filters.items()]
    if query.text is not None:
        conditions.append(Search.for_text(EVENTS, actor.project_id, [query.text]).tested())
    return events.filter(*conditions)


def _condition(name: str, value: Any, project_id: UUID) -> Q:
    if name == "thread_id":
        return on_thread(project_id, value)
    if name in BUILT_IN_NAMES:
        return Q((f"{name}__in", spellings_of(value, project_id, name)))
    if name in MINOR_IDS:
        return with_minor_id(project_id, value) & Q((name, value))
    return Q((_LOOKUPS.get(name, name), value))
