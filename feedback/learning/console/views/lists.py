"""The lists that figures link to."""

from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.documents import compact, plain_text
from feedback.client.errors import Invalid
from feedback.client.wire.signals import Period
from feedback.learning.console import words
from feedback.learning.console.failures import recent_failures
from feedback.learning.console.focus import Focus, read
from feedback.learning.console.selection import PAGE_SIZE, Paged, Selection, find
from feedback.learning.console.views.insights import refuse
from feedback.learning.models import Signal

_LONGEST_GLIMPSE = 200
_MARKS = {"positive": ("good", "check"), "negative": ("bad", "cross")}
_OWN_MARKS = {"edit": ("warn", "pencil"), "expired": ("quiet", "clock")}


@dataclass(frozen=True)
class Row:
    signal: Signal

    @property
    def mark(self) -> tuple[str, str]:
        """A tone and an icon."""
        usual = _MARKS.get(self.signal.polarity, ("quiet", "reply"))
        return _OWN_MARKS.get(self.signal.action, usual)

    @property
    def labels(self) -> list[str]:
        return [words.spaced(label) for label in self.signal.edit_labels]

    @property
    def glimpse(self) -> str:
        said = map(self.signal.payload.get, ("reason", "original", "text", "response"))
        value = next(filter(None, said), self.signal.artifact_id)
        text = value if isinstance(value, str) else compact(value)
        return plain_text(text[: _LONGEST_GLIMPSE + 1], longest=_LONGEST_GLIMPSE)


@require_safe
@members_only
def signals(visit: Visit) -> HttpResponse:
    try:
        selection = read(Selection, visit)
    except Invalid as error:
        return refuse(visit, error)
    found = find(selection, actor=visit.actor)
    context = {
        "rows": [Row(signal) for signal in found.signals],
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
    failures = recent_failures(asked, visit.actor)
    ahead = [f for f in failures.of(asked) if asked.cursor is None or f.position < asked.cursor]
    context = {
        "rows": ahead[:PAGE_SIZE],
        "cursor": ahead[PAGE_SIZE - 1].position if len(ahead) > PAGE_SIZE else None,
        "failures_reached": failures.reached,
    }
    return render(visit, "learning/failures.html", context | _frame(visit, asked))


def _frame(visit: Visit, asked: Paged) -> dict[str, object]:
    period = Period(**asked.model_dump(include=set(Period.model_fields)))
    preset = None if period.since or period.until else "all"
    return {"asked": asked, "focus": Focus(visit.member.project.slug, period, preset)}
