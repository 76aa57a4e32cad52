"""Figures for charts. They are sums of tallies, so their cost does not grow with the signals."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest

from django.db.models import Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from feedback.client.wire.signals import Period, TaskFilter
from feedback.domain.actors import Actor, Permission
from feedback.domain.signals import LATENCY_FLOORS
from feedback.learning.models import Generation, Tally
from feedback.records.visibility import visible_to

Measure = Tally.Measure


@dataclass(frozen=True)
class Bar:
    from_ms: int
    #: None for the last, which has no end.
    below_ms: int | None
    count: int


def shown_generation(actor: Actor) -> Coalesce:
    """Looked up within the reader's own statement, so that a rebuild cannot come between."""
    return Coalesce(Subquery(Generation.objects.filter(pk=actor.project_id).values("shown")), 0)


def tallies(measure: Measure, where: TaskFilter, actor: Actor) -> QuerySet[Tally]:
    actor.require(Permission.READ)
    lookups = {"producer": "producer", "task_type": "task_type"}
    lookups |= {"since": "day__gte", "until": "day__lte"}
    given = where.model_dump(include=set(lookups), exclude_none=True)
    visible = visible_to(actor)
    return Tally.objects.filter(
        # Until an upgrade has counted them anew, tallies do not say whose they are.
        visible and visible & ~Q(owner=""),
        project=actor.project_id,
        generation=shown_generation(actor),
        measure=measure,
        **{lookups[name]: value for name, value in given.items()},
    )


def tasks(*, actor: Actor) -> list[tuple[str, str]]:
    """Each producer and task type that has a counted signal."""
    kinds = tallies(Measure.KIND, TaskFilter(), actor)
    return sorted(kinds.values_list("producer", "task_type").distinct())


def actions_by_day(
    period: Period, *, automatic: bool = False, actor: Actor
) -> dict[date, Counter[str]]:
    """People's signals or else auto rules', oldest day first. A day without any is left out."""
    found = tallies(Measure.AUTOMATIC if automatic else Measure.PEOPLE, period, actor)
    days: defaultdict[date, Counter[str]] = defaultdict(Counter)
    for day, action, count in found.values_list("day", "name").annotate(Sum("count")):
        if day is not None:
            days[day][action] = count
    return dict(sorted(days.items()))


def grid(period: Period, *, actor: Actor) -> Counter[tuple[str, ...]]:
    """People's signals, by explicitness and polarity."""
    sums = tallies(Measure.PEOPLE, period, actor).values_list("detail").annotate(Sum("count"))
    return Counter({tuple(detail.split(".")): count for detail, count in sums})


def edit_labels(period: Period, *, actor: Actor) -> Counter[str]:
    return _by_name(tallies(Measure.LABEL, period, actor))


def time_to_decision(period: Period, *, actor: Actor) -> list[Bar]:
    """Of people's explicit signals that have a `latency_ms`. Every bar is there, empty or not."""
    counts = _by_name(tallies(Measure.LATENCY, period, actor))
    edges = zip_longest(LATENCY_FLOORS, LATENCY_FLOORS[1:])
    return [Bar(floor or 0, ceiling, counts[str(floor)]) for floor, ceiling in edges]


@dataclass
class PhraseCount:
    phrase: str
    producer: str
    task_type: str
    count: int
    is_watched: bool


def phrase_counts(
    found: QuerySet[Tally], *, at_least: int = 1, most: int | None = None
) -> list[PhraseCount]:
    """For each producer and task type, the most often removed first."""
    sums = found.values_list("name", "producer", "task_type", "measure").annotate(n=Sum("count"))
    ranked = sums.filter(n__gte=at_least).order_by("-n", "name", "producer", "task_type")
    return [
        PhraseCount(phrase, producer, task_type, count, measure == Measure.WATCHED)
        for phrase, producer, task_type, measure, count in ranked[:most]
    ]


def _by_name(found: QuerySet[Tally]) -> Counter[str]:
    return Counter(dict(found.values_list("name").annotate(Sum("count"))))
