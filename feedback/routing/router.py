"""The operator's router, which chooses handlers in place of a project's routes."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings

from feedback.contracts import GiveUp, Router, RoutingContext
from feedback.domain.actors import Actor
from feedback.extensions import loading, time_limits
from feedback.log.writing import writing
from feedback.records.models import Event
from feedback.routing import sinks
from feedback.routing.handlers import LANE
from feedback.routing.matching import Arrival, choose
from feedback.routing.queries import arrival_of, definitions_of, slug_of
from feedback.routing.queueing import queue_handlers
from feedback.routing.wire import check_handler
from feedback.work.models import Job


def check_router() -> None:
    if settings.ROUTER:
        loading.check_call("ROUTER", settings.ROUTER, _router().route, "feedback", "context")


def route(job: Job) -> None:
    event = Event.objects.get(pk=job.about)
    if event.erased_at is not None:
        return
    arrival = Arrival.of(arrival_of(job))
    choice = choose(definitions_of(job.project_id), arrival)
    if settings.ROUTER:  # It may have been taken out of the settings since.
        with sinks.telling_of_failure(job, handler="router"):
            choice = {name: choice.get(name, []) for name in _ask(job, event, arrival, choice)}
    with writing(Actor.system(job.project_id)) as log:
        # An earlier try may have got this far, in a process that then died.
        is_routed = Job.objects.filter(about=job.about, kind__startswith=LANE).exists()
        if not is_routed and Job.objects.filter(pk=job.pk).under(job.lease_token).exists():
            queue_handlers(log, {event.id: choice}, position=job.position)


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
