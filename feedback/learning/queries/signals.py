"""Signals, as far as each reader may see them."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from feedback.client.documents import compact
from feedback.client.errors import NotFound
from feedback.client.wire.base import Page
from feedback.client.wire.signals import CapturedSignal, SignalQuery
from feedback.db.paging import page_of
from feedback.domain.actors import Actor, Permission
from feedback.learning.models import Signal
from feedback.learning.models.signals import GRAPH
from feedback.records.threads import on_thread
from feedback.records.visibility import as_a_writer, refusal, visible_to

_LOOKUPS = {
    "actor": "reacted_by",
    "feedback_id": "event",
    "subject_id": "event__subject_id",
    "occurred_after": "occurred_at__gte",
    "occurred_before": "occurred_at__lt",
}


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


def signals_matching(query: SignalQuery, *, actor: Actor) -> QuerySet[Signal]:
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
        signals_matching(query, actor=actor),
        query,
        lambda page: [signal.as_wire() for signal in page],
        newest_first=order == "newest",
    )
