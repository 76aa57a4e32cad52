"""The shape of a measure, which each part reads from the database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Min, QuerySet
from django.utils import timezone

from feedback.log.models import Project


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
