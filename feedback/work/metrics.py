"""The shape of a gauge, which each part reads from the database, and the outbox's own gauges."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any
from uuid import UUID

from django.db.models import Count, Min, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from feedback.db.fields import made_at
from feedback.log.models import Project
from feedback.work import outbox
from feedback.work.models import Job, Worker


@dataclass(frozen=True)
class Gauge:
    name: str
    help: str
    labels: Sequence[str]
    #: A value for each combination of the labels' values, zeros included, so that alerts can end.
    values: Mapping[tuple[str, ...], float]


def age(since: datetime | None) -> float:
    return 0.0 if since is None else max((timezone.now() - since).total_seconds(), 0.0)


def backlog(
    rows: QuerySet[Any], projects: Sequence[Project], *, since: str
) -> tuple[dict[tuple[str, ...], float], dict[tuple[str, ...], float]]:
    """For each project: how many rows it has, and the age of its oldest."""
    totals = rows.filter(project__in=projects).values_list("project")
    found = {key: rest for key, *rest in totals.annotate(Count("pk"), Min(since)).order_by()}
    pairs = {project.slug: found.get(project.id, (0, None)) for project in projects}
    return (
        {(slug,): count for slug, (count, _) in pairs.items()},
        {(slug,): age(oldest) for slug, (_, oldest) in pairs.items()},
    )


def _owed(projects: Sequence[Project]) -> Iterator[tuple[UUID, str, int, datetime]]:
    """Yield project, kind, count and oldest time. A job that backs off counts from its start."""
    pending = Job.objects.filter(state=Job.State.PENDING, project__in=projects)
    due = pending.filter(due_at__lte=Now()).exclude(Job.HAS_ERROR)
    yield from due.values_list("project", "kind").annotate(Count("pk"), Min("due_at"))
    for project_id, kind, pk in pending.filter(Job.HAS_ERROR).values_list("project", "kind", "pk"):
        yield project_id, kind, 1, made_at(pk)


def measure(projects: Sequence[Project]) -> Iterator[Gauge]:
    slugs = {project.id: project.slug for project in projects}
    lanes = sorted(set(map(outbox.lane_of, outbox.job_kinds)))
    counts: dict[tuple[str, ...], float] = dict.fromkeys(product(slugs.values(), lanes), 0)
    ages = dict(counts)
    for project_id, kind, count, since in _owed(projects):
        key = slugs[project_id], outbox.lane_of(kind)
        counts[key], ages[key] = counts.get(key, 0) + count, max(ages.get(key, 0), age(since))
    labels = ("project", "lane")
    yield Gauge("outbox_rows", "Outbox rows that are due or backing off.", labels, counts)
    yield Gauge("outbox_age_seconds", "How long the oldest has been owed.", labels, ages)
    yield Gauge("workers", "Workers that are alive.", (), {(): Worker.objects.alive().count()})
