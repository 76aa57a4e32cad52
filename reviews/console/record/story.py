"""All that the log holds of one thread, in order."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from feedback.access.queries import actor_names
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.records.models import Event
from reviews.console.display.history import Step, steps_among
from reviews.models import Request

EVENTS_PER_PAGE = 200
_TROUBLE = {"failure", "timeout"}


@dataclass(frozen=True)
class Moment:
    """An event's arrival or, with a `step`, something that then happened to its request."""

    at: datetime
    position: int
    event: Event
    who: str
    request: Request | None = None
    step: Step | None = None

    @property
    def is_trouble(self) -> bool:
        return self.step.icon == "alert" if self.step else self.event.category in _TROUBLE


@dataclass(frozen=True)
class Story:
    events: list[Event]
    requests: list[Request]
    moments: list[Moment]
    #: Where a longer story goes on.
    cursor: int | None


def story_of(project_id: UUID, thread_id: str, *, after: int = 0) -> Story:
    on_thread = Event.objects.filter(project=project_id, thread_id=thread_id, position__gt=after)
    found = list(on_thread.order_by("position")[: EVENTS_PER_PAGE + 1])
    events = found[:EVENTS_PER_PAGE]
    asked = Request.objects.filter(event__in=[event.id for event in events if event.is_request])
    requests = list(asked.select_related("event", "queue", "delivery__thread").order_by("position"))
    moments = _arrivals(project_id, events, requests) + _sequels(requests)
    cursor = events[-1].position if len(found) > len(events) else None
    return Story(events, requests, sorted(moments, key=lambda m: m.position), cursor)


def _arrivals(project_id: UUID, events: list[Event], requests: list[Request]) -> list[Moment]:
    receipts = Entry.objects.filter(project=project_id, position__in=[e.position for e in events])
    senders = dict(receipts.values_list("position", "actor"))
    names, asked = actor_names(senders.values()), {each.event_id: each for each in requests}
    return [
        Moment(e.occurred_at, e.position, e, names[senders[e.position]], asked.get(e.id))
        for e in events
    ]


def _sequels(requests: list[Request]) -> list[Moment]:
    asked = {request.event_id: request for request in requests}
    entries = Entry.objects.filter(about__in=asked).exclude(type="request.filed")
    changes = [Change.of(entry) for entry in entries.select_related("content").order_by("position")]
    return [
        Moment(
            step.at, change.position, asked[change.about].event, step.who, asked[change.about], step
        )
        for change, step in steps_among(changes, asked)
    ]
