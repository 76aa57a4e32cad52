"""Counts. A signal adds one to each of its cells, and takes that back when it stops counting."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date
from uuid import UUID, uuid5

from django.db.models import QuerySet

from feedback.client.documents import canonical
from feedback.client.wire.signals import Explicitness
from feedback.domain.edits import phrase_key
from feedback.domain.signals import latency_floor
from feedback.learning.models import Signal, Tally
from feedback.learning.projections.upserts import upsert
from feedback.learning.watch_list import Watched, removed_while_watched, watched_in

Measure = Tally.Measure

type Cell = tuple[Measure, date | None, str, str]
_COLUMNS = (
    *("owner", "graph_id", "queue_id", "producer", "task_type"),
    *("measure", "day", "name", "detail"),
)


def _cells(signal: Signal, watched: Mapping[str, Watched]) -> Iterator[Cell]:
    day = signal.occurred_at.astimezone(UTC).date()
    who = Measure.AUTOMATIC if signal.is_automatic else Measure.PEOPLE
    yield Measure.KIND, None, signal.action, signal.artifact_type
    yield who, day, signal.action, f"{signal.explicitness}.{signal.polarity}"
    is_a_decision = who is Measure.PEOPLE and signal.explicitness == Explicitness.EXPLICIT
    if is_a_decision and signal.latency_ms is not None:
        yield Measure.LATENCY, day, str(latency_floor(signal.latency_ms)), ""
    yield from ((Measure.LABEL, day, label, "") for label in signal.edit_labels)
    yield from ((Measure.PHRASE, None, phrase, "") for phrase in signal.removed_phrases)
    yield from ((Measure.WATCHED, None, key, "") for key in removed_while_watched(signal, watched))


def for_tallying(signals: QuerySet[Signal]) -> QuerySet[Signal]:
    return signals.select_related("event").defer("event__payload")


def tallied(signals: Sequence[Signal], generation: int) -> list[Tally]:
    """What some signals add, as unsaved rows."""
    is_needed = any(signal.watched_phrases for signal in signals)
    watched = watched_in(signals[0].project_id) if is_needed else {}
    counts = Counter(
        (signal.project_id, _group_of(signal) + cell)
        for signal in signals
        for cell in _cells(signal, watched)
    )
    return [
        Tally(
            id=uuid5(project, canonical([generation, *(v and str(v) for v in values)])),
            project_id=project,
            generation=generation,
            count=count,
            **dict(zip(_COLUMNS, values, strict=True)),
        )
        for (project, values), count in counts.items()
    ]


def _group_of(signal: Signal) -> tuple[object, ...]:
    event = signal.event
    return event.owner, signal.graph_id, event.queue_id, signal.producer, signal.task_type


def add(tallies: Sequence[Tally]) -> None:
    upsert(tallies, 'SET "count" = stored."count" + excluded."count"')


def subtract(tallies: Sequence[Tally]) -> None:
    """A row that reaches nothing goes, and its names with it."""
    for tally in tallies:
        tally.count = -tally.count
    add(tallies)
    Tally.objects.filter(pk__in=[tally.pk for tally in tallies], count__lte=0).delete()


def keep_watched(project_id: UUID, phrases: Sequence[str]) -> None:
    """Any other phrase starts from nothing, if it is ever watched again."""
    counts = Tally.objects.filter(project=project_id, measure=Measure.WATCHED)
    counts.exclude(name__in=[*map(phrase_key, phrases)]).delete()
