"""Choosing a new event's handlers, by the project's routes or the operator's router."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self
from uuid import UUID

from django.conf import settings

from feedback.client.search_text import folded
from feedback.client.wire.requests import Priority
from feedback.contracts import GiveUp, Router, RoutingContext
from feedback.domain.actors import Actor
from feedback.domain.topics import matches_any
from feedback.extensions import loading, time_limits
from feedback.log.models import Entry
from feedback.log.publishing import topics_of
from feedback.log.replay import Change
from feedback.log.writing import Log, writing
from feedback.records.models import Event
from feedback.routing import sinks
from feedback.routing.handlers import LANE_PREFIX, ROUTER_JOB, job_kind, parse_handler
from feedback.routing.queries import arrival_of, definitions_of, slug_of
from feedback.routing.wire import check_handler
from feedback.work import outbox
from feedback.work.models import Job

#: Each handler, with the routes that named it.
type HandlerChoice = dict[str, list[str]]


@dataclass(frozen=True)
class Arrival:
    """What routes can see of an event."""

    source: str
    category: str
    target_type: str
    priority: str
    topics: tuple[str, ...]

    @classmethod
    def of(cls, changes: Sequence[Change]) -> Self:
        """Takes the entries of the transaction that received the event."""
        data = {change.type: change.data for change in changes}
        event = data["feedback.received"]
        priority = data.get("request.filed", event.get("metadata", {})).get("priority")
        return cls(
            event["source"],
            event["category"],
            event["target"]["type"],
            priority if priority in list(Priority) else Priority.NORMAL.value,
            tuple(dict.fromkeys(topic for change in changes for topic in topics_of(change))),
        )


def choose_handlers(routes: Mapping[str, Mapping[str, Any]], arrival: Arrival) -> HandlerChoice:
    """Every matching route adds its handlers. Default routes count only if no other matches."""
    matching = {name: route for name, route in routes.items() if _matches(route, arrival)}
    ordinary = {name: route for name, route in matching.items() if not route["is_default"]}
    choice: HandlerChoice = {}
    for name, route in (ordinary or matching).items():
        for handler in route["handlers"]:
            choice.setdefault(handler, []).append(name)
    return choice


def _matches(route: Mapping[str, Any], arrival: Arrival) -> bool:
    values = {
        "sources": arrival.source,
        "categories": arrival.category,
        "target_types": arrival.target_type,
        "priorities": arrival.priority,
    }
    return (
        route["is_enabled"]
        and all(_allows(route[field], value) for field, value in values.items())
        and (not route["topics"] or any(matches_any(route["topics"], t) for t in arrival.topics))
    )


def _allows(names: Sequence[str], value: str) -> bool:
    return not names or folded(value) in map(folded, names)


def route_new_events(log: Log, entries: Sequence[Entry]) -> None:
    """Runs under the project's lock. Routes are matched here, but a router is called in a job."""
    new = [entry.about for entry in outbox.news(entries) if entry.type == "feedback.received"]
    if not new:
        return
    if settings.ROUTER:
        jobs = [Job(about=event_id, position=log.position) for event_id in new]
        outbox.enqueue_all(log, ROUTER_JOB, jobs)
    elif routes := definitions_of(log.actor.project_id):
        stories: defaultdict[UUID, list[Change]] = defaultdict(list)
        for entry in entries:
            stories[entry.about].append(Change.of(entry))
        choices = {
            event_id: choose_handlers(routes, Arrival.of(stories[event_id])) for event_id in new
        }
        _queue_handlers(log, choices, position=log.position)


def _queue_handlers(log: Log, choices: Mapping[UUID, HandlerChoice], *, position: int) -> None:
    by_kind: defaultdict[str, list[Job]] = defaultdict(list)
    for event_id, choice in choices.items():
        for handler, routes in choice.items():
            payload = {"handler": handler, "routes": routes}
            job = Job(about=event_id, position=position, payload=payload)
            by_kind[job_kind(parse_handler(handler)[0])].append(job)
        if choice:
            sinks.report("feedback.routed", log.actor.project_id, event_id, handlers=[*choice])
    for kind, jobs in by_kind.items():
        outbox.enqueue_all(log, kind, jobs)


def check_router() -> None:
    if settings.ROUTER:
        loading.check_call("ROUTER", settings.ROUTER, _router().route, "feedback", "context")


def run_router(job: Job) -> None:
    event = Event.objects.get(pk=job.about)
    if event.erased_at is not None:
        return
    arrival = Arrival.of(arrival_of(job))
    choice = choose_handlers(definitions_of(job.project_id), arrival)
    # The router may have been removed from the settings since the job was queued.
    if settings.ROUTER:
        with sinks.reporting_failure(job, handler="router"):
            choice = {name: choice.get(name, []) for name in _ask(job, event, arrival, choice)}
    with writing(Actor.system(job.project_id)) as log:
        # An earlier try may have got this far, in a process that then died.
        is_routed = Job.objects.filter(about=job.about, kind__startswith=LANE_PREFIX).exists()
        if not is_routed and Job.objects.filter(pk=job.pk).under(job.lease_token).exists():
            _queue_handlers(log, {event.id: choice}, position=job.position)


def _ask(job: Job, event: Event, arrival: Arrival, suggested: Iterable[str]) -> list[str]:
    feedback = event.as_wire()
    context = RoutingContext(
        project=slug_of(job.project_id),
        priority=arrival.priority,
        topics=arrival.topics,
        suggested=tuple(suggested),
    )

    def call() -> list[str]:
        return _checked(time_limits.awaited("router", _router().route(feedback, context)))

    return time_limits.call("router", job.id, call)


def _checked(chosen: Any) -> list[str]:
    is_list = isinstance(chosen, Iterable) and not isinstance(chosen, str)
    names = list(chosen) if is_list else [None]
    if not all(isinstance(name, str) for name in names):
        raise GiveUp("The router must return a list of handlers' names. Mend it, and then retry.")
    try:
        return [check_handler(str(name)) for name in names]
    except ValueError as error:
        raise GiveUp(f"The router's choice {error}. Mend it, and then retry.") from None


def _router() -> Router:
    router: Router = loading.load("ROUTER", settings.ROUTER, "route")
    return router
