"""Giving each new event an outbox row for each of its handlers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from uuid import UUID

from django.conf import settings

from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.log.writing import Log
from feedback.routing import sinks
from feedback.routing.handlers import ROUTER_JOB, job_kind, parse
from feedback.routing.matching import Arrival, Choice, choose
from feedback.routing.queries import definitions_of
from feedback.work import outbox
from feedback.work.models import Job


def route_new_events(log: Log, entries: Sequence[Entry]) -> None:
    """This holds the project's lock. So routes are matched here, but a router runs in a job."""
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
        choices = {event_id: choose(routes, Arrival.of(stories[event_id])) for event_id in new}
        queue_handlers(log, choices, position=log.position)


def queue_handlers(log: Log, choices: Mapping[UUID, Choice], *, position: int) -> None:
    by_kind: defaultdict[str, list[Job]] = defaultdict(list)
    for event_id, choice in choices.items():
        for handler, routes in choice.items():
            payload = {"handler": handler, "routes": routes}
            job = Job(about=event_id, position=position, payload=payload)
            by_kind[job_kind(parse(handler)[0])].append(job)
        if choice:
            sinks.tell("feedback.routed", log.actor.project_id, event_id, handlers=[*choice])
    for kind, jobs in by_kind.items():
        outbox.enqueue_all(log, kind, jobs)
