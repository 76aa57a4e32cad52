"""A signal and its corrections. They form one chain, of which at most the last counts."""

from uuid import UUID

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.lookups import IsNull

from feedback.domain.actors import Actor
from feedback.learning.models import Signal
from feedback.learning.queries.signals import signals_of
from feedback.records.models import Event

MOST_SHOWN = 50


def latest_in_place_of(signal_id: UUID, project_id: UUID) -> Signal | None:
    """The end of a signal's chain, which is the signal itself until it is corrected."""
    signals = Signal.objects.filter(project=project_id)
    # A caller may name the first signal every time, so go straight to its newest correction.
    newest = signals.filter(correction_of=signal_id).order_by("-position").first()
    latest, seen = newest or signals.filter(pk=signal_id).first(), set()
    # An imported file can name a correction that it lacks, or go round in a circle.
    while latest is not None and latest.is_corrected and latest.pk not in seen:
        seen.add(latest.pk)
        latest = signals.filter(pk=str(latest.retracted_by)).first() or latest
    return latest


def history_of(signal: Signal, *, actor: Actor) -> list[Signal]:
    """The newest of its chain, as far as the actor may see them, oldest first."""
    visible = signals_of(actor)
    last = latest_in_place_of(signal.pk, signal.project_id) or signal
    chain = [last if visible.filter(pk=last.pk).exists() else signal]
    while len(chain) < MOST_SHOWN:
        earlier = _before(chain[0], visible)
        if earlier is None or earlier in chain:
            break
        chain.insert(0, earlier)
    return chain if signal in chain else [signal, *chain]


def _before(signal: Signal, visible: QuerySet[Signal]) -> Signal | None:
    if signal.correction_of is None:
        return None
    retracted = visible.filter(retracted_by=signal.pk).exclude(pk=signal.pk)
    return retracted.first() or visible.filter(pk=signal.correction_of).first()


def without_corrected(events: QuerySet[Event]) -> QuerySet[Event]:
    """Leaves out each signal whose correction is among these events, and so stands for it."""
    # PostgreSQL may turn an EXISTS into a join that reads every signal.
    correction = Subquery(events.filter(pk=OuterRef("retracted_by")).values("pk"))
    own = Signal.objects.filter(pk=OuterRef("pk"), retracted_by__isnull=False)
    corrected = own.exclude(retracted_by=F("pk")).values(correction=correction)
    return events.filter(IsNull(Subquery(corrected), True))
