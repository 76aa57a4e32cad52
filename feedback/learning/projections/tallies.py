"""Counts. A signal adds one to each of its cells, and takes that back when it stops counting."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date
from uuid import uuid5

from django.db.models import QuerySet

from feedback.client.documents import canonical
from feedback.client.wire.signals import Explicitness
from feedback.domain.measures import latency_floor
from feedback.learning.models import Signal, Tally
from feedback.learning.projections.upserts import upsert

Measure = Tally.Measure

type Cell = tuple[Measure, date | None, str, str]
_COLUMNS = (
    *("owner", "graph_id", "queue_id", "producer", "task_type"),
    *("measure", "day", "name", "detail"),
)


def _cells(signal: Signal) -> Iterator[Cell]:
    day = signal.occurred_at.astimezone(UTC).date()
    who = Measure.AUTOMATIC if signal.is_automatic else Measure.PEOPLE
    yield Measure.KIND, None, signal.action, signal.artifact_type
    yield who, day, signal.action, f"{signal.explicitness}.{signal.polarity}"
    is_a_decision = who is Measure.PEOPLE and signal.explicitness == Explicitness.EXPLICIT
    if is_a_decision and signal.latency_ms is not None:
        yield Measure.LATENCY, day, str(latency_floor(signal.latency_ms)), ""
    yield from ((Measure.LABEL, day, label, "") for label in signal.edit_labels)
    yield from ((Measure.PHRASE, None, phrase, "") for phrase in signal.removed_phrases)
    yield from ((Measure.WATCHED, None, phrase, "") for phrase in signal.watched_phrases)


def for_tallying(signals: QuerySet[Signal]) -> QuerySet[Signal]:
    return signals.select_related("event").defer("payload", "event__payload")


def tallied(signals: Iterable[Signal], generation: int) -> list[Tally]:
    """What some signals add, as unsaved rows."""
    counts = Counter(
        (signal.project_id, _group_of(signal) + cell)
        for signal in signals
        for cell in _cells(signal)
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
