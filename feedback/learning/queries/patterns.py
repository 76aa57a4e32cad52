"""Patterns, and the signals that are their evidence."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from uuid import UUID

from django.db.models import DateTimeField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from feedback.client.wire.base import Page
from feedback.client.wire.signals import DetectedPattern, PatternQuery
from feedback.db.paging import page_of
from feedback.domain.actors import Actor, Permission
from feedback.domain.signals import SCOPE_FIELDS, SignalRule
from feedback.learning.models import Episode, Pattern, Signal
from feedback.learning.queries.signals import latest_in_place_of, signals_of, with_visible_signal
from feedback.learning.windows import counted_by, scope_of

_NAMES = {"producer", "task_type", "partition_key"}


def patterns_of(actor: Actor) -> QuerySet[Pattern]:
    """A pattern is visible to whoever may see the signal that crossed its threshold."""
    actor.require(Permission.READ)
    visible = with_visible_signal("event", actor, its="event")
    return Pattern.objects.filter(visible, project=actor.project_id)


def patterns_matching(query: PatternQuery, *, actor: Actor) -> QuerySet[Pattern]:
    patterns = patterns_of(actor).filter(**query.model_dump(include={"rule_id"}, exclude_none=True))
    if query.state is not None:
        patterns = patterns.filter(cooled_at__isnull=query.state == "active")
    if not (names := query.model_dump(include=_NAMES, exclude_none=True)):
        return patterns
    patterns = patterns.filter(*(Q((name, names[name])) | Q((name, None)) for name in names))
    matches = Q(**names)
    wider = patterns.filter(reduce(or_, (Q((name, None)) for name in names)), key__isnull=False)
    for rule_id, version, body in wider.values_list("rule_id", "rule_version", "rule").distinct():
        signals = _counted_within(SignalRule.from_reply(body), actor).filter(**names)
        matches |= Q(Exists(signals), rule_id=rule_id, rule_version=version)
    return patterns.filter(matches)


def _counted_within(rule: SignalRule, actor: Actor) -> QuerySet[Signal]:
    """A subquery for the outer pattern's signals, which have the names that its scope lacks."""
    began = Coalesce(OuterRef("episode__first_at"), OuterRef("crossed_at"))
    return signals_of(actor).filter(
        counted_by(rule),
        occurred_at__gte=ExpressionWrapper(began - rule.window, DateTimeField()),
        occurred_at__lte=Coalesce(
            OuterRef("episode__last_at"), OuterRef("emptied_at"), "occurred_at"
        ),
        **{name: OuterRef(name) for name in SCOPE_FIELDS[rule.scope]},
    )


def search_patterns(query: PatternQuery, *, actor: Actor) -> Page[DetectedPattern]:
    """Newest first."""
    return page_of(patterns_matching(query, actor=actor), query, lambda page: _as_wire(page, actor))


def _as_wire(patterns: Sequence[Pattern], actor: Actor) -> list[DetectedPattern]:
    evidence = evidence_of(patterns, actor=actor)
    return [
        DetectedPattern.from_reply(
            vars(pattern)
            | pattern.rule
            | {
                "state": "cooled" if pattern.cooled_at else "active",
                "result": pattern.rule["result_if_met"],
                "evidence": evidence[pattern.id],
            }
        )
        for pattern in patterns
    ]


def evidence_of(patterns: Sequence[Pattern], *, actor: Actor) -> dict[UUID, list[UUID]]:
    """For each pattern, the signals that still count and that the actor may see, oldest first."""
    kept = dict(Episode.objects.filter(pattern__in=patterns).values_list("pattern", "evidence"))
    shown = signals_of(actor).filter(is_counted=True).order_by("occurred_at", "position")
    return {
        each.id: list(
            shown.filter(pk__in=kept.get(each.id) or _remaining_evidence(each)).values_list(
                "pk", flat=True
            )
        )
        for each in patterns
    }


def _remaining_evidence(pattern: Pattern) -> set[UUID]:
    """For a pattern with no episode: the signals that it began with, or their corrections."""
    rule, left = SignalRule.from_reply(pattern.rule), set()
    for first in Signal.objects.filter(pk__in=pattern.evidence).defer("payload"):
        last = (first.is_corrected and latest_in_place_of(first.pk, first.project_id)) or first
        if rule.counts(last.kind, last.polarity) and scope_of(rule, last) == scope_of(rule, first):
            left.add(last.pk)
    return left
