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
from feedback.learning.models import Signal
from feedback.learning.policy import Vocabulary
from feedback.learning.queries import figures, insights
from feedback.learning.queries.signals import search_patterns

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
    watched = dict.fromkeys(Vocabulary.of(actor.project_id).settings.watch_list)
    ranked = sorted(watched, key=lambda phrase: -counts.get(phrase, 0))
    return bars([(p, Figure(counts.get(p, 0), always.signals(watched=p))) for p in ranked])


@dataclass(frozen=True)
class Example:
    found: wire.Example
    text: str
    event_id: UUID


def examples(focus: Focus, actor: Actor) -> list[Example]:
    query = wire.ExampleQuery(producer=focus.period.producer, task_type=focus.period.task_type)
    found = insights.examples(query, actor=actor).items
    signals = Signal.objects.filter(pk__in=[each.signal_id for each in found])
    events = dict(signals.values_list("pk", "event"))
    return [
        Example(
            each, each.text or (compact(each.args) if each.args else ""), events[each.signal_id]
        )
        for each in found
    ]


@dataclass(frozen=True)
class Pattern:
    found: wire.DetectedPattern
    window: str
    evidence: Figure


def patterns(focus: Focus, actor: Actor) -> list[Pattern]:
    """The newest, the active ones first."""
    task = focus.period.model_dump(include={"producer", "task_type"})
    queries = (
        wire.PatternQuery(**task, state=state, limit=MOST_PATTERNS)
        for state in ("active", "cooled")
    )
    found = [each for query in queries for each in search_patterns(query, actor=actor).items]
    anywhere = Focus(focus.project, wire.Period())
    return [
        Pattern(
            each,
            words.span(each.window_seconds * 1000),
            Figure(len(each.evidence), anywhere.signals(pattern=each.id)),
        )
        for each in found[:MOST_PATTERNS]
    ]
