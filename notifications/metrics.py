"""How many sends are failing, by project and channel."""

from collections.abc import Iterator, Sequence
from itertools import product

from django.db.models import Count

from feedback.log.models import Project
from feedback.work.metrics import Gauge
from feedback.work.models import Job
from feedback.work.outbox import lane_of
from notifications.channels import channels
from notifications.queries import failing, in_channels

_STATES = {Job.State.PENDING.value: "retrying", Job.State.FAILED.value: "failed"}


def measure(projects: Sequence[Project]) -> Iterator[Gauge]:
    slugs = {project.id: project.slug for project in projects}
    counts: dict[tuple[str, ...], float]
    counts = dict.fromkeys(product(slugs.values(), channels, _STATES.values()), 0)
    sends = failing(Job.objects.filter(in_channels(), project__in=projects))
    totals = sends.values_list("project", "kind", "state").annotate(Count("pk"))
    for project_id, kind, state, count in totals:
        counts[slugs[project_id], lane_of(kind), _STATES[state]] += count
    labels = ("project", "channel", "state")
    yield Gauge("failing_sends", "Sends that have failed, or are backing off.", labels, counts)
