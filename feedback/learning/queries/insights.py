"""The three projections: approval rates, examples and phrases."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet, Sum

from feedback.client.wire import signals as wire
from feedback.client.wire.base import Page
from feedback.db.paging import page_by_offset
from feedback.db.transactions import snapshot
from feedback.domain.actors import Actor, Permission
from feedback.domain.signals import APPROVE, RATED_ACTIONS, wilson_interval
from feedback.learning.models import Example, Signal, Tally
from feedback.learning.queries.figures import (
    Measure,
    phrase_counts,
    shown_generation,
    tallies,
)
from feedback.learning.queries.signals import with_visible_signal
from feedback.learning.watch_list import watched_in

_TASK = ("producer", "task_type")
_ROWS_PER_READ = 2 * wire.MOST_EXAMPLES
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
    return page_by_offset(example_signals(query, actor=actor), query, as_example)


def example_signals(query: wire.ExampleQuery, *, actor: Actor) -> list[Signal]:
    """All that are examples, newest first."""
    actor.require(Permission.READ)
    verdicts = Example.objects.filter(
        with_visible_signal("signal", actor), generation=shown_generation(actor)
    )
    good = verdicts.exclude(verdict=Example.Verdict.BAD).filter(
        project=actor.project_id, **query.model_dump(include=set(_TASK), exclude_none=True)
    )
    with snapshot():
        ids = [each.signal_id for each in islice(_standing(good, verdicts), wire.MOST_EXAMPLES)]
        signals = Signal.objects.in_bulk(ids)
    return [signals[pk] for pk in ids]


def _standing(good: QuerySet[Example], verdicts: QuerySet[Example]) -> Iterator[Example]:
    """Those that are their artifact's example, newest first."""
    newest_first = good.order_by("-occurred_at", "-position")
    some = list(newest_first[:_ROWS_PER_READ])
    while some:
        by_artifact = defaultdict(list)
        for each in verdicts.filter(artifact__in={row.artifact for row in some}):
            by_artifact[each.artifact].append(each)
        best = {artifact: _best_of(rows) for artifact, rows in by_artifact.items()}
        yield from (row for row in some if row == best[row.artifact])
        at, position = some[-1].occurred_at, some[-1].position
        older = newest_first.filter(occurred_at__lte=at)
        some = list(older.exclude(occurred_at=at, position__gte=position)[:_ROWS_PER_READ])


def _best_of(verdicts: list[Example]) -> Example | None:
    """Of the versions whose last verdict is good, the newest whitelisting that has a text."""
    in_order = sorted(verdicts, key=lambda each: (each.occurred_at, each.position))
    last = {each.version: each.verdict for each in in_order}
    good = [e for e in in_order if Example.Verdict.BAD not in {e.verdict, last[e.version]}]
    quoted = [each for each in good if each.verdict == Example.Verdict.QUOTED]
    return (quoted or good)[-1] if good else None


def as_example(signal: Signal) -> wire.Example:
    text = signal.payload.get("text")
    shown = {"text": text if isinstance(text, str) else None, "args": signal.payload.get("args")}
    return wire.Example.from_reply(vars(signal) | shown | {"signal_id": signal.id})


def phrases(query: wire.PhraseQuery, *, actor: Actor) -> Page[wire.Phrase]:
    """The most often removed first. One that is watched is not listed again as discovered."""
    with snapshot():
        watch_list = watched_in(actor.project_id)
        watched = phrase_counts(tallies(Measure.WATCHED, query, actor).filter(name__in=watch_list))
        enough = int(query.cursor or 0) + min(query.limit, 10**6) + len(watched) + 1
        discovered = phrase_counts(
            tallies(Measure.PHRASE, query, actor), at_least=query.min_count, most=enough
        )
    taken = {(each.phrase, each.producer, each.task_type) for each in watched}
    listed = [
        *(replace(each, phrase=watch_list[each.phrase].phrase) for each in watched),
        *(each for each in discovered if (each.phrase, each.producer, each.task_type) not in taken),
    ]
    listed.sort(key=lambda each: -each.count)
    return page_by_offset(listed, query, lambda found: wire.Phrase.from_reply(vars(found)))
