"""Approval rates: in all, over time and by task."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from feedback.client.wire.signals import ApprovalRate, RateQuery
from feedback.domain.actors import Actor
from feedback.domain.signals import APPROVE, RATED_ACTIONS
from feedback.learning.console.charts import Axis, Figure, Rate, Trend
from feedback.learning.console.focus import Focus, today
from feedback.learning.queries import figures, insights

MOST_TASKS = 20
_LONGEST_EMPTY_START = 366
_COLUMNS_IN_A_ROW = 14

type Day = tuple[date, int, int]


@dataclass(frozen=True)
class Task:
    focus: Focus
    rate: Rate
    trend: Trend


@dataclass(frozen=True)
class Approvals:
    rate: Rate
    by_action: dict[str, Figure]
    trend: Trend
    tasks: list[Task]
    has_more_tasks: bool


def approvals(focus: Focus, actor: Actor) -> Approvals | None:
    by_day = figures.actions_by_day(focus.period, actor=actor)
    totals = {day: sum(done[name] for name in RATED_ACTIONS) for day, done in by_day.items()}
    days = [(day, by_day[day][APPROVE], total) for day, total in totals.items() if total]
    if not days:
        return None
    done, axis = sum(by_day.values(), Counter[str]()), _axis(focus, days[0][0], days[-1][0])
    query = RateQuery(**focus.period.model_dump(), limit=MOST_TASKS)
    tasks = insights.approval_rates(query, actor=actor)
    return Approvals(
        _rate(focus, done[APPROVE], sum(totals.values())),
        {n: Figure(done[n], focus.signals(by="people", action=n)) for n in RATED_ACTIONS},
        _trend(focus, axis, days),
        [_task(focus, axis, each) for each in tasks.items],
        has_more_tasks=tasks.next_cursor is not None,
    )


def automatic(focus: Focus, actor: Actor) -> Figure:
    by_day = figures.actions_by_day(focus.period, automatic=True, actor=actor)
    return Figure(sum(done.total() for done in by_day.values()), focus.signals(by="rules"))


def _axis(focus: Focus, earliest: date, latest: date) -> Axis:
    since, until = focus.period.since or earliest, focus.period.until or date.max
    first = since if (earliest - since).days <= _LONGEST_EMPTY_START else earliest
    return Axis(first, min(until, max(latest, today())))


def _rate(focus: Focus, approved: int, total: int) -> Rate:
    return Rate(
        Figure(approved, focus.signals(by="people", action=APPROVE)),
        Figure(total, focus.signals(by="people", rated="true")),
    )


def _trend(focus: Focus, axis: Axis, days: Iterable[Day]) -> Trend:
    approved, totals = Counter[int](), Counter[int]()
    for day, some, total in days:
        approved[axis.column_of(day)] += some
        totals[axis.column_of(day)] += total
    rates = {}
    for column, total in totals.items():
        since, until = axis.days_of(column)
        rates[column] = _rate(focus.on(since=since, until=until), approved[column], total)
    return Trend(axis, rates)


def _task(focus: Focus, axis: Axis, found: ApprovalRate) -> Task:
    own = focus.on(producer=found.producer, task_type=found.task_type)
    days = ((each.day, each.approved, each.total) for each in found.trend)
    trend = _trend(own, replace(axis, most_columns=_COLUMNS_IN_A_ROW), days)
    return Task(own, _rate(own, found.approved, found.total), trend)
