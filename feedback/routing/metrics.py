from collections.abc import Iterator, Sequence
from itertools import product

from django.db.models import Count

from feedback.log.models import Project
from feedback.routing.handlers import IS_ROUTING_JOB, LANE_PREFIX, route_handlers
from feedback.routing.middleware import Metrics
from feedback.work.metrics import Gauge
from feedback.work.models import Job
from feedback.work.outbox import lane_of

_STATES = {Job.State.PENDING.value: "retrying", Job.State.FAILED.value: "failed"}


def measure(projects: Sequence[Project]) -> Iterator[Gauge]:
    yield _failing(projects)
    slugs = {project.slug for project in projects}
    totals = {key: sums for key, sums in Metrics.totals.copy().items() if key[0] in slugs}
    if totals:
        labels = ("project", "step", "outcome")
        calls: dict[tuple[str, ...], float] = {key: sums[0] for key, sums in totals.items()}
        seconds: dict[tuple[str, ...], float] = {key: sums[1] for key, sums in totals.items()}
        yield Gauge("steps_total", "Captures and handlers' tries in this process.", labels, calls)
        yield Gauge("step_seconds_total", "The time that they took.", labels, seconds)


def _failing(projects: Sequence[Project]) -> Gauge:
    slugs = {project.id: project.slug for project in projects}
    counts: dict[tuple[str, ...], float]
    counts = dict.fromkeys(product(slugs.values(), route_handlers(), _STATES.values()), 0)
    jobs = Job.objects.filter(
        IS_ROUTING_JOB, Job.HAS_ERROR, project__in=projects, state__in=_STATES
    )
    totals = jobs.values_list("project", "kind", "state").annotate(Count("pk"))
    for project_id, kind, state, count in totals:
        counts[slugs[project_id], lane_of(kind).removeprefix(LANE_PREFIX), _STATES[state]] = count
    labels = ("project", "handler", "state")
    return Gauge("failing_handlers", "Events that a handler is failing on.", labels, counts)
