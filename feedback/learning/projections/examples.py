"""What has been said for and against each version of an artifact.

Of the signals that say the same, and that the same people may read, only the newest is kept.
"""

from collections.abc import Iterable, Sequence
from uuid import UUID, uuid5

from django.db.models import Q

from feedback.client.documents import canonical
from feedback.client.wire.signals import Inference
from feedback.domain.signals import EDIT, REJECT
from feedback.learning.models import Example, Signal
from feedback.learning.projections.tallies import for_tallying
from feedback.learning.projections.upserts import upsert

Verdict = Example.Verdict

_ARTIFACT = ("producer", "task_type", "artifact_type", "artifact_id")
_CONTENT = ("text", "args")
_SIGNALS_PER_READ = 20


def _verdict_of(signal: Signal) -> Verdict | None:
    """What only an auto rule approved, nobody has read."""
    if signal.inference == Inference.BLACKLIST or signal.action in {EDIT, REJECT}:
        return Verdict.BAD
    if signal.inference != Inference.WHITELIST or signal.is_automatic:
        return None
    return Verdict.QUOTED if any(map(signal.payload.get, _CONTENT)) else Verdict.GOOD


def chosen(signals: Iterable[Signal], generation: int) -> list[Example]:
    """As unsaved rows."""
    in_order = sorted(signals, key=lambda signal: (signal.occurred_at, signal.position))
    rows = (_as_row(signal, generation) for signal in in_order if _verdict_of(signal))
    return list({row.id: row for row in rows}.values())


def _as_row(signal: Signal, generation: int) -> Example:
    artifact = uuid5(signal.project_id, canonical([getattr(signal, name) for name in _ARTIFACT]))
    version, verdict = str(signal.artifact_version), str(_verdict_of(signal))
    readers = [signal.event.owner, signal.graph_id, str(signal.event.queue_id)]
    return Example(
        id=uuid5(artifact, canonical([generation, version, verdict, *readers])),
        project_id=signal.project_id,
        generation=generation,
        producer=signal.producer,
        task_type=signal.task_type,
        artifact=artifact,
        version=version,
        verdict=verdict,
        signal_id=signal.id,
        occurred_at=signal.occurred_at,
        position=signal.position,
    )


def add(examples: Sequence[Example]) -> None:
    upsert(
        examples,
        "SET signal_id = excluded.signal_id, occurred_at = excluded.occurred_at, "
        '"position" = excluded."position" '
        'WHERE (excluded.occurred_at, excluded."position") > '
        '(stored.occurred_at, stored."position")',
    )


def subtract(signals: Iterable[Signal], generation: int, *, up_to: int | None = None) -> None:
    """Where one of these was the one kept, the next newest up to a position takes over."""
    for signal in filter(_verdict_of, signals):
        kept = Example.objects.filter(
            project=signal.project_id,
            generation=generation,
            occurred_at=signal.occurred_at,
            signal=signal.id,
        )
        if kept.delete()[0]:
            add(_runner_up(signal, _as_row(signal, generation).id, generation, up_to))


def _runner_up(signal: Signal, row_id: UUID, generation: int, up_to: int | None) -> list[Example]:
    # By the artifact's id alone: with the task named, SQLite would read all of the task's signals.
    others = Signal.objects.filter(
        _may_say(_verdict_of(signal)),
        project=signal.project_id,
        artifact_id=signal.artifact_id,
        event__owner=signal.event.owner,
        is_counted=True,
        **({} if up_to is None else {"position__lte": up_to}),
    )
    newest_first = for_tallying(others).order_by("-occurred_at", "-position")
    rows = (_as_row(other, generation) for other in newest_first.iterator(_SIGNALS_PER_READ))
    return next(([row] for row in rows if row.id == row_id), [])


def _may_say(verdict: Verdict | None) -> Q:
    if verdict is Verdict.BAD:
        return Q(inference=Inference.BLACKLIST.value) | Q(action__in=(EDIT, REJECT))
    whitelisted = Q(inference=Inference.WHITELIST.value)
    return whitelisted & ~Q(payload={}) if verdict is Verdict.QUOTED else whitelisted
