"""Signals and patterns."""

from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.client.documents import compact
from feedback.client.errors import NotFound
from feedback.client.wire.base import Page
from feedback.client.wire.signals import CapturedSignal, DetectedPattern, PatternQuery, SignalQuery
from feedback.domain.actors import Actor, Permission
from feedback.learning.models import Pattern, Signal
from feedback.log.queries import page_of

_LOOKUPS = {
    "actor": "reacted_by",
    "feedback_id": "event",
    "subject_id": "event__subject_id",
    "thread_id": "event__thread_id",
    "occurred_after": "occurred_at__gte",
    "occurred_before": "occurred_at__lt",
}


def find_signal(signal_id: UUID, *, actor: Actor) -> Signal:
    actor.require(Permission.READ)
    try:
        return Signal.objects.get(project=actor.project_id, pk=signal_id)
    except Signal.DoesNotExist:
        raise NotFound(f"There is no signal {signal_id}.") from None


def signals_matching(query: SignalQuery, *, actor: Actor) -> QuerySet[Signal]:
    actor.require(Permission.READ)
    filters = query.model_dump(exclude_none=True, exclude={"order", "limit", "cursor"})
    conditions = (_condition(name, value, actor) for name, value in filters.items())
    return Signal.objects.filter(*conditions, project=actor.project_id).select_related("event")


def _condition(name: str, value: object, actor: Actor) -> Q:
    match name, value:
        case "artifact_version", str(text) if text.isascii() and text.isdecimal():
            return Q(artifact_version__in=[text, int(text)])
        case "edit_label", _:
            return Q(edit_labels__contains=compact(value))
        case "removed_phrase", _:
            quoted = compact(value)
            return Q(removed_phrases__contains=quoted) | Q(watched_phrases__contains=quoted)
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


def search_patterns(query: PatternQuery, *, actor: Actor) -> Page[DetectedPattern]:
    """Newest first."""
    actor.require(Permission.READ)
    filters = query.model_dump(exclude_none=True, exclude={"state", "limit", "cursor"})
    patterns = Pattern.objects.filter(project=actor.project_id, **filters)
    if query.state is not None:
        patterns = patterns.filter(cooled_at__isnull=query.state == "active")
    return page_of(patterns, query, lambda page: [_as_wire(pattern) for pattern in page])


def _as_wire(pattern: Pattern) -> DetectedPattern:
    standing = Signal.objects.filter(pk__in=pattern.evidence).values_list("pk", "is_counted")
    counted = {str(pk) for pk, is_counted in standing if is_counted}
    return DetectedPattern.from_reply(
        vars(pattern)
        | pattern.rule
        | {
            "state": "cooled" if pattern.cooled_at else "active",
            "result": pattern.rule["result_if_met"],
            "evidence": [signal_id for signal_id in pattern.evidence if signal_id in counted],
        }
    )
