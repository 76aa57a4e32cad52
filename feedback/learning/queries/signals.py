"""Signals and their corrections, as far as each reader may see them."""

from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from feedback.client.documents import compact
from feedback.client.errors import NotFound
from feedback.client.wire.base import Page
from feedback.client.wire.signals import CapturedSignal, SignalQuery
from feedback.db.paging import page_of
from feedback.domain.actors import Actor, Permission
from feedback.learning.models import Signal
from feedback.learning.models.signals import GRAPH
from feedback.records.models import Event
from feedback.records.threads import on_thread
from feedback.records.visibility import as_a_writer, refusal, visible_to

_LOOKUPS = {
    "actor": "reacted_by",
    "feedback_id": "event",
    "subject_id": "event__subject_id",
    "occurred_after": "occurred_at__gte",
    "occurred_before": "occurred_at__lt",
}

_MOST_SHOWN = 50


def signals_of(actor: Actor) -> QuerySet[Signal]:
    visible = visible_to(actor, "event__", graph="graph")
    signals = Signal.objects.filter(project=actor.project_id)
    return signals.alias(graph=GRAPH).filter(visible) if visible else signals


def with_visible_signal(column: str, actor: Actor, *, its: str = "pk") -> Q:
    """A filter for rows that come from a signal."""
    visible = visible_to(actor, "event__", graph="graph")
    signals = Signal.objects.filter(**{its: OuterRef(column)}).alias(graph=GRAPH)
    return visible and Q(Exists(signals.filter(visible)))


def find_signal(signal_id: UUID, *, actor: Actor) -> Signal:
    actor.require(Permission.READ)
    signal = Signal.objects.filter(project=actor.project_id, pk=signal_id).first()
    if signal is None:
        raise NotFound(f"There is no signal {signal_id}.")
    if not signals_of(actor).filter(pk=signal_id).exists():
        raise refusal(actor, "signal", signal.graph_id, reading=True)
    return signal


def is_own_signal(signal: Signal, actor: Actor) -> bool:
    return signals_of(as_a_writer(actor)).filter(pk=signal.pk).exists()


def require_own_signal(signal: Signal, actor: Actor) -> None:
    if not is_own_signal(signal, actor):
        raise refusal(actor, "signal", signal.graph_id, reading=False)


def _signals_matching(query: SignalQuery, *, actor: Actor) -> QuerySet[Signal]:
    actor.require(Permission.READ)
    filters = query.model_dump(exclude_none=True, exclude={"order", "limit", "cursor"})
    conditions = (_condition(name, value, actor) for name, value in filters.items())
    return signals_of(actor).filter(*conditions).select_related("event")


def _condition(name: str, value: object, actor: Actor) -> Q:
    match name, value:
        case "artifact_version", str(text) if text.isascii() and text.isdecimal():
            return Q(artifact_version__in=[text, int(text)])
        case "edit_label", _:
            return Q(edit_labels__contains=compact(value))
        case "removed_phrase", _:
            quoted = compact(value)
            return Q(removed_phrases__contains=quoted) | Q(watched_phrases__contains=quoted)
        case "thread_id", str(thread_id):
            return on_thread(actor.project_id, thread_id, "event__")
        case "idempotency_key", _:
            return Q(event__project=actor.project_id, event__idempotency_key=value, request_id=None)
    return Q(**{_LOOKUPS.get(name, name): value})


def search_signals(query: SignalQuery, *, actor: Actor) -> Page[CapturedSignal]:
    order = query.order or ("oldest" if query.partition_key else "newest")
    return page_of(
        _signals_matching(query, actor=actor),
        query,
        lambda page: [signal.as_wire() for signal in page],
        newest_first=order == "newest",
    )


def latest_in_place_of(signal_id: UUID, project_id: UUID) -> Signal | None:
    """The last of a signal's chain of corrections, or the signal itself if it has none.

    At most the last signal of a chain counts.
    """
    signals = Signal.objects.filter(project=project_id)
    # A caller may name the first signal every time, so go straight to its newest correction.
    newest = signals.filter(correction_of=signal_id).order_by("-position").first()
    latest, seen = newest or signals.filter(pk=signal_id).first(), set()
    # An imported file may name a correction that it lacks, or have a loop of corrections.
    while latest is not None and latest.is_corrected and latest.pk not in seen:
        seen.add(latest.pk)
        latest = signals.filter(pk=str(latest.retracted_by)).first() or latest
    return latest


def history_of(signal: Signal, *, actor: Actor) -> list[Signal]:
    """The latest part of a signal's chain that the actor may see, oldest first."""
    visible = signals_of(actor)
    last = latest_in_place_of(signal.pk, signal.project_id) or signal
    chain = [last if visible.filter(pk=last.pk).exists() else signal]
    while len(chain) < _MOST_SHOWN:
        earlier = _previous_in_chain(chain[0], visible)
        if earlier is None or earlier in chain:
            break
        chain.insert(0, earlier)
    return chain if signal in chain else [signal, *chain]


def _previous_in_chain(signal: Signal, visible: QuerySet[Signal]) -> Signal | None:
    if signal.correction_of is None:
        return None
    retracted = visible.filter(retracted_by=signal.pk).exclude(pk=signal.pk)
    return retracted.first() or visible.filter(pk=signal.correction_of).first()


def without_corrected(events: QuerySet[Event]) -> QuerySet[Event]:
    """Leaves out each signal whose correction is also among these events."""
    # PostgreSQL may turn an EXISTS into a join that reads every signal.
    correction = Subquery(events.filter(pk=OuterRef("retracted_by")).values("pk"))
    own = Signal.objects.filter(pk=OuterRef("pk"), retracted_by__isnull=False)
    corrected = own.exclude(retracted_by=F("pk")).values(correction=correction)
    return events.filter(IsNull(Subquery(corrected), True))
