"""What is kept for all time, whatever the period: phrases, examples and patterns."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Sum

from feedback.client.documents import compact
from feedback.client.wire import signals as wire
from feedback.domain.actors import Actor
from feedback.learning.console import words
from feedback.learning.console.charts import Bar, Figure, bars
from feedback.learning.console.focus import Focus
from feedback.learning.queries import figures, insights
from feedback.learning.queries.patterns import patterns_matching, search_patterns
from feedback.learning.watch_list import watched_in

MOST_PHRASES = 15
MOST_PATTERNS = 10


@dataclass(frozen=True)
class Phrase:
    text: str
    task: wire.Period
    figure: Figure


def removed_phrases(focus: Focus, actor: Actor) -> list[Phrase]:
    """Those that at least two edits of one task took out."""
    always = focus.at_any_time
    found = figures.tallies(figures.Measure.PHRASE, always.period, actor)
    phrases = []
    for each in figures.phrase_counts(found, at_least=2, most=MOST_PHRASES):
        own = always.on(producer=each.producer, task_type=each.task_type)
        figure = Figure(each.count, own.signals(removed=each.phrase))
        phrases.append(Phrase(each.phrase, own.period, figure))
    return phrases


def watched_phrases(focus: Focus, actor: Actor) -> list[Bar]:
    always = focus.at_any_time
    found = figures.tallies(figures.Measure.WATCHED, always.period, actor)
    counts = dict(found.values_list("name").annotate(Sum("count")))
    watched = watched_in(actor.project_id)
    rows = [(each.phrase, counts.get(key, 0)) for key, each in watched.items()]
    rows.sort(key=lambda row: -row[1])
    return bars([(phrase, Figure(count, always.signals(watched=phrase))) for phrase, count in rows])


@dataclass(frozen=True)
class Example:
    found: wire.Example
    text: str
    event_id: UUID


def examples(focus: Focus, actor: Actor) -> list[Example]:
    query = wire.ExampleQuery(producer=focus.period.producer, task_type=focus.period.task_type)
    signals = insights.example_signals(query, actor=actor)
    return [
        Example(each, each.text or (compact(each.args) if each.args else ""), signal.event_id)
        for signal, each in zip(signals, map(insights.as_example, signals), strict=True)
    ]


@dataclass(frozen=True)
class Pattern:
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
        """Whether there is ground left to name its result."""
        return bool(self.found.evidence) and self.found.cause != "below_threshold"


@dataclass(frozen=True)
class Patterns:
    shown: list[Pattern]
    total: int
    url: str


def patterns(focus: Focus, actor: Actor) -> Patterns:
    """The newest, the active ones first."""
    task = focus.period.model_dump(include={"producer", "task_type"})
    found: list[wire.DetectedPattern] = []
    for state in ("active", "cooled"):
        if room := MOST_PATTERNS - len(found):
            query = wire.PatternQuery(**task, state=state, limit=room)
            found += search_patterns(query, actor=actor).items
    return Patterns(
        [Pattern(each, focus.project) for each in found],
        patterns_matching(wire.PatternQuery(**task), actor=actor).count(),
        focus.at_any_time.link("patterns"),
    )
