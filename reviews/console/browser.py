"""The feedback browser: the list of all feedback, and its filters."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db.models import prefetch_related_objects
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.client.search_text import folded, unquoted
from feedback.client.wire.events import FeedbackQuery, FeedbackStatus
from feedback.learning.queries.signals import without_corrected
from feedback.records.models import BUILT_IN_NAMES
from feedback.records.queries import names_to_offer, scan
from reviews.console.id_search import matches_for, page_named

_PAGE_SIZE = 50
#: A search stops after this long, and shows what it has found so far.
PATIENCE_SECONDS = 0.4

_TIMES = {
    "created_after": "Received from",
    "created_before": "Received before",
    "occurred_after": "Occurred from",
    "occurred_before": "Occurred before",
}
_IN_PLAIN_VIEW = {"text", "status", "order", "limit", "cursor", *BUILT_IN_NAMES}
_FIRST = (*_TIMES, "thread_id", "run_id", "graph_id", "subject_id", "target_type", "target_id")
_FURTHER = [
    n for n in dict.fromkeys([*_FIRST, *FeedbackQuery.model_fields]) if n not in _IN_PLAIN_VIEW
]
_WITHOUT_ZONE = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


@dataclass(frozen=True)
class FilterField:
    name: str
    label: str
    value: str
    is_time: bool
    #: The query string of the same list without this filter.
    without: str


class FeedbackFilters:
    """A `FeedbackQuery` as a URL holds it and a form shows it."""

    def __init__(self, parameters: QueryDict, project_id: UUID) -> None:
        self._parameters, self._project_id = parameters, project_id
        self.given: dict[str, Any] = {
            name: parameters[name]
            for name in FeedbackQuery.model_fields
            if parameters.get(name, "").strip()
        }
        if "text" in self.given:
            self.given["text"] = unquoted(self.given["text"]).strip()
        if statuses := [status for status in parameters.getlist("status") if status]:
            self.given["status"] = statuses

    def query(self) -> FeedbackQuery:
        """Raises `Invalid`, naming each filter that is wrong."""
        times = {name: _with_zone(self.given[name]) for name in _TIMES if name in self.given}
        return FeedbackQuery.from_input({"limit": _PAGE_SIZE} | self.given | times)

    @property
    def text(self) -> str | None:
        """The text as it is searched for, so that an export holds what the list shows."""
        return self.given.get("text")

    @property
    def narrows(self) -> bool:
        return bool(self.given.keys() - {"order", "limit", "cursor"})

    @property
    def statuses(self) -> list[tuple[str, bool]]:
        return [(status, status in self.given.get("status", ())) for status in FeedbackStatus]

    @property
    def menus(self) -> list[tuple[str, list[str], str]]:
        """Each menu offers the desk's names, the project's own and the URL's, in one spelling."""
        menus = []
        for name, built_in in BUILT_IN_NAMES.items():
            chosen = self.given.get(name, "")
            names = [*names_to_offer(self._project_id, name), *built_in, chosen]
            spellings = {folded(each): each for each in names if each}
            menus.append((name, [spellings[key] for key in sorted(spellings)], chosen))
        return menus

    @property
    def further(self) -> list[FilterField]:
        return [self._field(name) for name in _FURTHER]

    def _field(self, name: str) -> FilterField:
        rest = self._parameters.copy()
        for dropped in (name, "cursor"):
            rest.pop(dropped, None)
        label = _TIMES.get(name) or name.removesuffix("_id").replace("_", " ").capitalize()
        value = self.given.get(name, "")
        shown = _for_a_time_input(value) if name in _TIMES else value
        return FilterField(name, label, shown, name in _TIMES, f"?{rest.urlencode()}")


@require_safe
@members_only
def browse(visit: Visit) -> HttpResponse:
    filters = FeedbackFilters(visit.GET, visit.actor.project_id)
    try:
        query = filters.query()
    except Invalid as error:
        refused = {"filters": filters, "refusal": error.detail}
        return render(visit, "record/browser.html", refused, status=error.status)
    if named := page_named(query.text or "", visit):
        return redirect(named)
    found = scan(
        query,
        actor=visit.actor,
        patience=PATIENCE_SECONDS,
        first_batch=_PAGE_SIZE + 1,
        narrowed=without_corrected,
    )
    prefetch_related_objects([event for event in found.events if event.is_request], "request")
    matches = matches_for(query.text or "", visit)
    context = {"filters": filters, "found": found, "id_matches": matches}
    return render(visit, "record/browser.html", context)


def _with_zone(text: str) -> str:
    """A browser's time field has no zone, and the form's label says UTC."""
    bare = _WITHOUT_ZONE.fullmatch(text)
    if bare is None:
        return text
    return f"{text}Z" if bare["time"] else f"{text}T00:00Z"


def _for_a_time_input(text: str) -> str:
    try:
        moment = datetime.fromisoformat(_with_zone(text)).astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return text
    return moment.isoformat(timespec="seconds" if moment.second else "minutes")
