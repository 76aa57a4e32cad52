"""The three projections: approval rates, examples and phrases."""

from collections import defaultdict
from typing import Any

from django.db.models import Q, QuerySet, Sum

from feedback.client.wire import signals as wire
from feedback.client.wire.base import Page
from feedback.domain.actors import Actor, Permission
from feedback.domain.classifier import APPROVE, RATED_ACTIONS
from feedback.domain.edits import holds_phrase
from feedback.domain.measures import wilson_interval
from feedback.learning.models import Example, Signal, Tally
from feedback.learning.policy import Vocabulary
from feedback.learning.queries.figures import (
    Measure,
    PhraseCount,
    phrase_counts,
    shown_generation,
    tallies,
)
from feedback.learning.queries.signals import with_visible_signal
from feedback.log.queries import page_by_offset
from feedback.log.transactions import snapshot

_TASK = ("producer", "task_type")
_SUMS = {"approved": Sum("count", filter=Q(name=APPROVE), default=0), "total": Sum("count")}


def approval_rates(query: wire.RateQuery, *, actor: Actor) -> Page[wire.ApprovalRate]:
    """Of people's decisions, the busiest task first."""
    rated = tallies(Measure.PEOPLE, query, actor).filter(name__in=RATED_ACTIONS)
    totals = rated.values(*_TASK).annotate(**_SUMS).order_by("-total", *_TASK)
    with snapshot():
        page = page_by_offset(totals, query, dict)
        return Page(items=_with_trends(page.items, rated), next_cursor=page.next_cursor)


def _with_trends(totals: list[Any], rated: QuerySet[Tally]) -> list[wire.ApprovalRate]:
    on_the_page = rated.filter(**{f"{name}__in": {row[name] for row in totals} for name in _TASK})
    trends = defaultdict(list)
    for day in on_the_page.values(*_TASK, "day").annotate(**_SUMS).order_by("day"):
        trends[day["producer"], day["task_type"]].append(_with_rate(day))
    return [
        wire.ApprovalRate.from_reply(
            _with_rate(row)
            | {
                "interval": wilson_interval(row["approved"], row["total"]),
                "trend": trends[row["producer"], row["task_type"]],
            }
        )
        for row in totals
    ]


def _with_rate(sums: Any) -> dict[str, Any]:
    return {**sums, "rate": sums["approved"] / sums["total"]}


def examples(query: wire.ExampleQuery, *, actor: Actor) -> Page[wire.Example]:
    """Newest first."""
    actor.require(Permission.READ)
    found = Example.objects.filter(
        with_visible_signal("signal", actor),
        project=actor.project_id,
        generation=shown_generation(actor),
        **query.model_dump(include=set(_TASK), exclude_none=True),
    )
    newest = found.order_by("-occurred_at", "-position").values_list("signal", flat=True)
    with snapshot():
        ids = list(newest[: wire.MOST_EXAMPLES])
        signals = Signal.objects.in_bulk(ids)
    return page_by_offset(ids, query, lambda pk: _as_example(signals[pk]))


def _as_example(signal: Signal) -> wire.Example:
    text = signal.payload.get("text")
    shown = {"text": text if isinstance(text, str) else None, "args": signal.payload.get("args")}
    return wire.Example.from_reply(vars(signal) | shown | {"signal_id": signal.id})


def phrases(query: wire.PhraseQuery, *, actor: Actor) -> Page[wire.Phrase]:
    """The most often removed first. One that is both watched and discovered is listed once."""
    discovered = tallies(Measure.PHRASE, query, actor)
    with snapshot():
        watch_list = Vocabulary.of(actor.project_id).settings.watch_list
        watched = phrase_counts(tallies(Measure.WATCHED, query, actor).filter(name__in=watch_list))
        enough = int(query.cursor or 0) + min(query.limit, 10**6) + len(watched) + 1
        listed = _merged(phrase_counts(discovered, at_least=query.min_count, most=enough), watched)
    return page_by_offset(listed, query, lambda found: wire.Phrase.from_reply(vars(found)))


def _merged(discovered: list[PhraseCount], watched: list[PhraseCount]) -> list[PhraseCount]:
    by_task = defaultdict(list)
    for each in watched:
        by_task[each.producer, each.task_type].append(each)
    others = []
    for each in discovered:
        twins = (w for w in by_task[each.producer, each.task_type] if _read_alike(w, each))
        if twin := next(twins, None):
            twin.count = max(twin.count, each.count)
        else:
            others.append(each)
    watched.sort(key=lambda each: (each.phrase, each.producer, each.task_type))
    return sorted([*watched, *others], key=lambda each: -each.count)


def _read_alike(one: PhraseCount, other: PhraseCount) -> bool:
    return holds_phrase(one.phrase, other.phrase) and holds_phrase(other.phrase, one.phrase)
