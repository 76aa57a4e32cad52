"""How much the outbox owes, and whether a worker is there to do it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import product
from uuid import UUID

from django.db.models import Count, Min
from django.db.models.functions import Now

from feedback.db.fields import made_at
from feedback.log import outbox, registry
from feedback.log.metrics import Gauge, age
from feedback.log.models import Job, Project, Worker


def _owed(projects: Sequence[Project]) -> Iterator[tuple[UUID, str, int, datetime]]:
    """Project, kind, how many rows and since when. One that is backing off was owed all along."""
    pending = Job.objects.filter(state=Job.State.PENDING, project__in=projects)
    due = pending.filter(due_at__lte=Now()).exclude(Job.HAS_ERROR)
    yield from due.values_list("project", "kind").annotate(Count("pk"), Min("due_at"))
    for project_id, kind, pk in pending.filter(Job.HAS_ERROR).values_list("project", "kind", "pk"):
        yield project_id, kind, 1, made_at(pk)


def measure(projects: Sequence[Project]) -> Iterator[Gauge]:
    slugs = {project.id: project.slug for project in projects}
    lanes = sorted(set(map(outbox.lane_of, registry.job_kinds)))
    counts: dict[tuple[str, ...], float] = dict.fromkeys(product(slugs.values(), lanes), 0)
    ages = dict(counts)
    for project_id, kind, count, since in _owed(projects):
        key = slugs[project_id], outbox.lane_of(kind)
        counts[key], ages[key] = counts.get(key, 0) + count, max(ages.get(key, 0), age(since))
    labels = ("project", "lane")
    yield Gauge("outbox_rows", "Outbox rows that are due or backing off.", labels, counts)
    yield Gauge("outbox_age_seconds", "How long the oldest has been owed.", labels, ages)
    yield Gauge("workers", "Workers that are alive.", (), {(): Worker.objects.alive().count()})
