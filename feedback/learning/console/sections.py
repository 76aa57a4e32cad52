"""The sections of the Insights page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from itertools import accumulate
from uuid import UUID

from django.db.models import Count, QuerySet, Sum

from feedback.client.documents import compact
from feedback.client.wire import signals as wire
from feedback.client.wire.events import FeedbackCategory
from feedback.client.wire.signals import ApprovalRate, Explicitness, Period, Polarity, RateQuery
from feedback.domain.actors import Actor, Permission
from feedback.domain.signals import APPROVE, RATED_ACTIONS
from feedback.learning.console import words
from feedback.learning.console.charts import Axis, Bar, Figure, Rate, Trend, bars
from feedback.learning.console.focus import Focus, occurring_in, today
from feedback.learning.models import Failure
from feedback.learning.policy import watched_in
from feedback.learning.projections.failures import as_line
from feedback.learning.queries import insights
from feedback.learning.queries.patterns import patterns_matching, search_patterns
from feedback.records.visibility import visible_to

_MOST_TASKS = 20
_LONGEST_EMPTY_START = 366
_COLUMNS_IN_A_ROW = 14

type Day = tuple[date, int, int]

_MOST_TOOLS = 12

_MOST_PHRASES = 15
_MOST_PATTERNS = 10


@dataclass(frozen=True)
class TaskRate:
    focus: Focus
    rate: Rate
    trend: Trend


@dataclass(frozen=True)
class Approvals:
    rate: Rate
    by_action: dict[str, Figure]
    trend: Trend
    tasks: list[TaskRate]
    has_more_tasks: bool


def approvals(focus: Focus, actor: Actor) -> Approvals | None:
    by_day = insights.actions_by_day(focus.period, actor=actor)
    totals = {day: sum(done[name] for name in RATED_ACTIONS) for day, done in by_day.items()}
    days = [(day, by_day[day][APPROVE], total) for day, total in totals.items() if total]
    if not days:
        return None
    done, axis = sum(by_day.values(), Counter[str]()), _axis(focus, days[0][0], days[-1][0])
    query = RateQuery(**focus.period.model_dump(), limit=_MOST_TASKS)
    tasks = insights.approval_rates(query, actor=actor)
    return Approvals(
        _rate(focus, done[APPROVE], sum(totals.values())),
        {n: Figure(done[n], focus.signals(by="people", action=n)) for n in RATED_ACTIONS},
        _trend(focus, axis, days),
        [_task(focus, axis, each) for each in tasks.items],
        has_more_tasks=tasks.next_cursor is not None,
    )


def automatic(focus: Focus, actor: Actor) -> Figure:
    by_day = insights.actions_by_day(focus.period, automatic=True, actor=actor)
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


def _task(focus: Focus, axis: Axis, found: ApprovalRate) -> TaskRate:
    own = focus.on(producer=found.producer, task_type=found.task_type)
    days = ((each.day, each.approved, each.total) for each in found.trend)
    trend = _trend(own, replace(axis, most_columns=_COLUMNS_IN_A_ROW), days)
    return TaskRate(own, _rate(own, found.approved, found.total), trend)


@dataclass(frozen=True)
class Waits:
    bars: list[Bar]
    #: The label of the bar that holds the median.
    median: str


def time_to_decision(focus: Focus, actor: Actor) -> Waits | None:
    """The histogram, without the empty bars at either end."""
    found = insights.time_to_decision(focus.period, actor=actor)
    filled = [index for index, bar in enumerate(found) if bar.count]
    if not filled:
        return None
    shown = bars([_wait(focus, bar) for bar in found[filled[0] : filled[-1] + 1]])
    so_far = list(accumulate(bar.figure.count for bar in shown))
    middle = next(index for index, count in enumerate(so_far) if count * 2 >= so_far[-1])
    return Waits(shown, shown[middle].label)


def _wait(focus: Focus, bar: insights.LatencyBucket) -> tuple[str, Figure]:
    url = focus.signals(
        by="people", explicitness=Explicitness.EXPLICIT, from_ms=bar.from_ms, below_ms=bar.below_ms
    )
    return words.between(bar.from_ms, bar.below_ms), Figure(bar.count, url)


def grid(focus: Focus, actor: Actor) -> dict[str, list[Bar]]:
    """A row for each explicitness. A cell's bar shows its share of all the signals."""
    counts = insights.grid(focus.period, actor=actor)

    def cell(explicitness: str, polarity: str) -> Bar:
        url = focus.signals(by="people", explicitness=explicitness, polarity=polarity)
        count = counts[explicitness, polarity]
        return Bar(polarity, Figure(count, url), words.percent(count / counts.total()))

    if not counts:
        return {}
    return {row.value: [cell(row.value, each.value) for each in Polarity] for row in Explicitness}


def edit_labels(focus: Focus, actor: Actor) -> list[Bar]:
    counts = insights.edit_labels(focus.period, actor=actor)
    return bars(
        [
            (words.spaced(label), Figure(count, focus.signals(label=label)))
            for label, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        ]
    )


def failures_in(period: Period, actor: Actor) -> QuerySet[Failure]:
    actor.require(Permission.READ)
    return Failure.objects.filter(
        visible_to(actor, "event__"),
        occurring_in(period),
        project=actor.project_id,
        **period.model_dump(include={"producer", "task_type"}, exclude_none=True),
    )


class FailureCounts:
    def __init__(self, focus: Focus, actor: Actor) -> None:
        wanted, days = focus.period, focus.on(producer=None, task_type=None).period
        found = failures_in(days, actor).values_list("producer", "task_type").annotate(n=Count("*"))
        self._focus, self._by_tool = focus, Counter[str]()
        #: Each producer and tool that failed on these days, regardless of the other filters.
        self.tasks = {(producer, tool) for producer, tool, _ in found}
        for producer, tool, count in sorted(found):
            if wanted.producer in {None, producer} and wanted.task_type in {None, tool}:
                self._by_tool[tool] += count

    @property
    def total(self) -> Figure:
        return Figure(self._by_tool.total(), self._focus.link("tool_failures"))

    @property
    def tools(self) -> int:
        return len(self._by_tool)

    @property
    def worst(self) -> list[Bar]:
        return bars(
            [
                (tool, Figure(count, self._focus.on(task_type=tool).link("tool_failures")))
                for tool, count in self._by_tool.most_common(_MOST_TOOLS)
            ]
        )


@dataclass(frozen=True)
class FailureRow:
    failure: Failure

    @property
    def error(self) -> str:
        return as_line(self.failure.event.payload.get("error"))

    @property
    def is_timeout(self) -> bool:
        return self.failure.event.category == FeedbackCategory.TIMEOUT


@dataclass(frozen=True)
class PhraseRow:
    text: str
    task: wire.Period
    figure: Figure


def removed_phrases(focus: Focus, actor: Actor) -> list[PhraseRow]:
    """The phrases that at least two edits of one task took out, whatever the period."""
    always = focus.at_any_time
    found = insights.tallies(insights.Measure.PHRASE, always.period, actor)
    phrases = []
    for each in insights.phrase_counts(found, at_least=2, most=_MOST_PHRASES):
        own = always.on(producer=each.producer, task_type=each.task_type)
        figure = Figure(each.count, own.signals(removed=each.phrase))
        phrases.append(PhraseRow(each.phrase, own.period, figure))
    return phrases


def watched_phrases(focus: Focus, actor: Actor) -> list[Bar]:
    always = focus.at_any_time
    found = insights.tallies(insights.Measure.WATCHED, always.period, actor)
    counts = dict(found.values_list("name").annotate(Sum("count")))
    watched = watched_in(actor.project_id)
    rows = [(each.phrase, counts.get(key, 0)) for key, each in watched.items()]
    rows.sort(key=lambda row: -row[1])
    return bars([(phrase, Figure(count, always.signals(watched=phrase))) for phrase, count in rows])


@dataclass(frozen=True)
class ExampleRow:
    found: wire.Example
    text: str
    event_id: UUID


def examples(focus: Focus, actor: Actor) -> list[ExampleRow]:
    query = wire.ExampleQuery(producer=focus.period.producer, task_type=focus.period.task_type)
    signals = insights.example_signals(query, actor=actor)
    return [
        ExampleRow(each, each.text or (compact(each.args) if each.args else ""), signal.event_id)
        for signal, each in zip(signals, map(insights.as_example, signals), strict=True)
    ]


@dataclass(frozen=True)
class PatternRow:
    found: wire.DetectedPattern
    project: str

    @property
    def window(self) -> str:
        return words.span(self.found.window_seconds * 1000)

    @property
    def evidence(self) -> Figure:
        anywhere = Focus(self.project, wire.Period())
        return Figure(len(self.found.evidence), anywhere.signals(pattern=self.found.id))

    @property
    def stands(self) -> bool:
        """Whether it still has the evidence to support its result."""
        return bool(self.found.evidence) and self.found.cause != "below_threshold"


@dataclass(frozen=True)
class PatternSection:
    shown: list[PatternRow]
    total: int
    url: str


def patterns(focus: Focus, actor: Actor) -> PatternSection:
    """The newest patterns, with the active ones first."""
    task = focus.period.model_dump(include={"producer", "task_type"})
    found: list[wire.DetectedPattern] = []
    for state in ("active", "cooled"):
        if room := _MOST_PATTERNS - len(found):
            query = wire.PatternQuery(**task, state=state, limit=room)
            found += search_patterns(query, actor=actor).items
    return PatternSection(
        [PatternRow(each, focus.project) for each in found],
        patterns_matching(wire.PatternQuery(**task), actor=actor).count(),
        focus.at_any_time.link("patterns"),
    )
