from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.client.wire.signals import Period
from feedback.db.transactions import snapshot
from feedback.domain.actors import Actor
from feedback.learning.actions.recounting import is_upgrading
from feedback.learning.console import approvals, breakdowns, lessons
from feedback.learning.console.failures import FailureCounts, failures_in
from feedback.learning.console.focus import Focus
from feedback.learning.queries.figures import tasks

_LONGEST_MENU = 200


@require_safe
@members_only
def insights(visit: Visit) -> HttpResponse:
    try:
        focus = Focus.of(visit)
    except Invalid as error:
        return refuse(visit, error)
    with snapshot():
        context = _figures(focus, visit.actor)
    page = "learning/insights.html" if context else "learning/first_steps.html"
    return render(visit, page, context | {"focus": focus, "is_demo": settings.IS_DEMO})


def refuse(visit: Visit, error: Invalid) -> HttpResponse:
    return render(visit, "learning/refusal.html", {"refusal": error.detail}, status=error.status)


def _figures(focus: Focus, actor: Actor) -> dict[str, Any]:
    """Empty for a project that has nothing to show on any day."""
    failures = FailureCounts(focus, actor)
    known, is_recounting = {*tasks(actor=actor), *failures.tasks}, is_upgrading(actor.project_id)
    if not (known or is_recounting or failures_in(Period(), actor).exists()):
        return {}
    producer, task_type = focus.period.producer, focus.period.task_type
    return {
        "producers": _menu({name for name, _ in known}, producer),
        "task_types": _menu({name for by, name in known if producer in {None, by}}, task_type),
        "approvals": approvals.approvals(focus, actor),
        "automatic": approvals.automatic(focus, actor),
        "waits": breakdowns.time_to_decision(focus, actor),
        "grid": breakdowns.grid(focus, actor),
        "labels": breakdowns.edit_labels(focus, actor),
        "failures": failures,
        "is_recounting": is_recounting,
        "phrases": lessons.removed_phrases(focus, actor),
        "watched": lessons.watched_phrases(focus, actor),
        "examples": lessons.examples(focus, actor),
        "patterns": lessons.patterns(focus, actor),
    }


def _menu(names: set[str], chosen: str | None) -> list[str]:
    return sorted({*sorted(names)[:_LONGEST_MENU], *([chosen] if chosen else [])})
