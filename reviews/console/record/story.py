"""All that the desk holds of one thread, in order."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from uuid import UUID

from feedback.access.queries import actor_names
from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.provenance.queries import Timeline, timeline_of
from feedback.records.models import Event
from feedback.records.queries import events_of
from feedback.records.threads import on_thread
from reviews.console.display.history import Step, proposed_by, steps_among
from reviews.console.display.values import rows_of
from reviews.models import Request

EVENTS_PER_PAGE = 200
_TROUBLE = {"failure", "timeout"}


@dataclass(frozen=True)
class Moment:
    """A run, an event's arrival or, with a `step`, something that then happened to a request."""

    at: datetime
    #: Orders what one transaction did.
    position: int = 0
    who: str = ""
    event: Event | None = None
    request: Request | None = None
    step: Step | None = None
    run: Timeline | None = None

    @property
    def is_trouble(self) -> bool:
        if self.step:
            return self.step.icon == "alert"
        return self.event is not None and self.event.category in _TROUBLE


@dataclass(frozen=True)
class Story:
    events: list[Event]
    requests: list[Request]
    moments: list[Moment]
    #: Where a longer story goes on.
    cursor: int | None
    lacks_early_runs: bool


def story_of(thread_id: str, *, after: int = 0, actor: Actor) -> Story:
    ahead = events_of(actor).filter(on_thread(actor.project_id, thread_id), position__gt=after)
    found = list(ahead.order_by("position")[: EVENTS_PER_PAGE + 1])
    events, beyond = found[:EVENTS_PER_PAGE], found[EVENTS_PER_PAGE:]
    asked = Request.objects.filter(event__in=[event.id for event in events if event.is_request])
    requests = list(asked.select_related("event", "queue", "delivery__thread").order_by("position"))
    timeline = timeline_of(thread_id, actor=actor)
    runs = _runs(timeline, since=events[:1] if after else [], until=beyond)
    moments = runs + _arrivals(actor.project_id, events, requests) + _sequels(requests)
    moments.sort(key=lambda moment: (moment.at, moment.position))
    return Story(
        events, requests, moments, events[-1].position if beyond else None, timeline.is_cut
    )


def _runs(timeline: Timeline, *, since: list[Event], until: list[Event]) -> list[Moment]:
    """Those that began on this page: not before its first event, nor after the next page's."""
    return [
        Moment(leg.run.started_at, run=Timeline([leg]))
        for leg in timeline.legs
        if all(event.created_at <= leg.run.started_at for event in since)
        and all(leg.run.started_at < event.created_at for event in until)
    ]


def _arrivals(project_id: UUID, events: list[Event], requests: list[Request]) -> list[Moment]:
    receipts = Entry.objects.filter(project=project_id, position__in=[e.position for e in events])
    senders = dict(receipts.values_list("position", "actor"))
    names, asked = actor_names(senders.values()), {each.event_id: each for each in requests}
    return [
        Moment(e.occurred_at, e.position, names[senders[e.position]], e, asked.get(e.id))
        for e in events
    ]


def _sequels(requests: list[Request]) -> list[Moment]:
    asked = {request.event_id: request for request in requests}
    entries = Entry.objects.filter(about__in=asked).exclude(type="request.filed")
    changes = [Change.of(entry) for entry in entries.select_related("content").order_by("position")]
    told = steps_among(changes, asked)
    # Steps are told in an order of their own, which a position must not undo.
    positions = accumulate((change.position for change, _ in told), max)
    return [
        Moment(step.at, position, request=asked[change.about], step=_in_full(step, change, asked))
        for (change, step), position in zip(told, positions, strict=True)
    ]


def _in_full(step: Step, change: Change, asked: dict[UUID, Request]) -> Step:
    """With what a request's own page shows in its cards: each edit, and what the agent then did."""
    if change.type == "request.voted":
        return replace(step, changes=proposed_by(change.data["actions"], asked[change.about]))
    if change.type != "delivery.finished":
        return step
    tools = [{"tool": tool["name"], "status": tool["status"]} for tool in change.data["tools"]]
    outcome = {"tools": tools or None, "result": change.data["result"]}
    failed = change.data["run"] == "error" or any(tool["status"] != "success" for tool in tools)
    rows = rows_of({name: value for name, value in outcome.items() if value is not None})
    if failed and step.icon != "alert":
        step = replace(step, did=f"{step.did}, but what followed failed", icon="alert")
    return replace(step, changes=rows)
