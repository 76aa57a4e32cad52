"""The lists that figures link to."""

from typing import Literal

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.client.wire.signals import PatternQuery, Period
from feedback.learning.console.failures import FailureRow, failures_in
from feedback.learning.console.focus import Focus, read
from feedback.learning.console.lessons import Pattern
from feedback.learning.console.reactions import SignalRow
from feedback.learning.console.selection import PAGE_SIZE, Paged, Selection, find
from feedback.learning.console.views.insights import refuse
from feedback.learning.queries.patterns import search_patterns


class _PatternFilters(Paged):
    state: Literal["active", "cooled"] | None = None


@require_safe
@members_only
def signals(visit: Visit) -> HttpResponse:
    try:
        selection = read(Selection, visit)
    except Invalid as error:
        return refuse(visit, error)
    found = find(selection, actor=visit.actor)
    context = {
        "rows": [SignalRow(signal) for signal in found.signals],
        "cursor": found.cursor,
        "stopped_short": found.stopped_short,
    }
    return render(visit, "learning/signals.html", context | _frame(visit, selection))


@require_safe
@members_only
def tool_failures(visit: Visit) -> HttpResponse:
    try:
        asked = read(Paged, visit)
    except Invalid as error:
        return refuse(visit, error)
    found = failures_in(asked, visit.actor).select_related("event").order_by("-position")
    if asked.cursor is not None:
        found = found.filter(position__lt=asked.cursor)
    ahead = list(found[: PAGE_SIZE + 1])
    context = {
        "rows": [FailureRow(failure) for failure in ahead[:PAGE_SIZE]],
        "cursor": ahead[PAGE_SIZE - 1].position if len(ahead) > PAGE_SIZE else None,
    }
    return render(visit, "learning/failures.html", context | _frame(visit, asked))


@require_safe
@members_only
def patterns(visit: Visit) -> HttpResponse:
    try:
        asked = read(_PatternFilters, visit).model_copy(update={"since": None, "until": None})
    except Invalid as error:
        return refuse(visit, error)
    query = PatternQuery(
        **asked.model_dump(include={"producer", "task_type", "state"}),
        cursor=None if asked.cursor is None else str(asked.cursor),
        limit=PAGE_SIZE,
    )
    page = search_patterns(query, actor=visit.actor)
    context = {
        "rows": [Pattern(each, visit.member.project.slug) for each in page.items],
        "cursor": page.next_cursor,
    }
    return render(visit, "learning/patterns.html", context | _frame(visit, asked))


def _frame(visit: Visit, asked: Paged) -> dict[str, object]:
    period = Period(**asked.model_dump(include=set(Period.model_fields)))
    preset = None if period.since or period.until else "all"
    return {"asked": asked, "focus": Focus(visit.member.project.slug, period, preset)}
