"""Taking signals out of every count, when they are retracted or erased."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q

from feedback.learning.actions import patterns
from feedback.learning.entries import RETRACTED
from feedback.learning.models import Generation, Pattern, Signal
from feedback.learning.projections import built_in, custom
from feedback.learning.projections.tallies import for_tallying
from feedback.log.registry import Erasing
from feedback.log.writing import Log


def retract(log: Log, signal_id: UUID, *, by: UUID, generation: Generation) -> None:
    """One that has been retracted or erased already is left as it is."""
    counted = Signal.objects.filter(pk=signal_id, is_counted=True)
    if signal := for_tallying(counted).first():
        counted.update(is_counted=False, retracted_by=by)
        facts = {"signal_id": signal.id, "feedback_id": signal.event_id, "retracted_by": by}
        log.append(RETRACTED, about=signal.event_id, facts=facts)
        _subtract([signal], generation)
        custom.start_over(log)


def erase(log: Log, erasing: Erasing) -> None:
    doomed = Signal.objects.filter(event__in=erasing.events, is_erased=False)
    signals = list(for_tallying(doomed))
    if not signals:
        return
    doomed.update(is_counted=False)
    for pattern in Pattern.objects.filter(event__in=erasing.events, cooled_at=None):
        patterns.cool(log, pattern, Pattern.Cause.ERASED, emptied_at=log.now)
    generation = Generation.of(log.actor.project_id)
    _subtract([signal for signal in signals if signal.is_counted], generation)
    built_in.drop_stale(generation)
    custom.start_over(log, forget=True)


def _subtract(signals: Sequence[Signal], generation: Generation) -> None:
    built_in.subtract(signals, generation)
    in_scope = Q(producer__in={signal.producer for signal in signals})
    in_scope |= Q(partition_key__in={signal.partition_key for signal in signals})
    patterns.look_again(patterns.active(generation.project_id).filter(in_scope))
