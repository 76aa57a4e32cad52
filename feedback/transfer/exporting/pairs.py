"""Edits as preference pairs: what was written, and what a person made of it."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from feedback.client.documents import compact, same, to_json
from feedback.client.wire.events import FeedbackCategory, FeedbackQuery
from feedback.domain.actors import Actor
from feedback.domain.signals import EDIT
from feedback.learning.models import Signal
from feedback.records.models import Event
from feedback.transfer.exporting.events import Record
from feedback.transfer.exporting.paging import pages

COLUMNS = (
    *("prompt", "chosen", "rejected"),
    *("producer", "task_type", "edit_labels", "occurred_at", "feedback_id"),
)


def records(events: QuerySet[Event], query: FeedbackQuery, actor: Actor) -> Iterator[list[Record]]:
    """Of these events, short of edits that were retracted or erased, or that changed nothing."""
    on_those = Exists(events.filter(pk=OuterRef("event")))
    edits = Signal.objects.filter(on_those, project=actor.project_id, action=EDIT, is_counted=True)
    newest_first = query.order == "newest"
    for page in pages(edits.select_related("event"), actor.project_id, newest_first=newest_first):
        yield [_pair(edit) for edit in page if _is_a_preference(edit.payload)]


def _is_a_preference(payload: dict[str, Any]) -> bool:
    original, corrected = payload.get("original"), payload.get("corrected")
    return original is not None and corrected is not None and not same(original, corrected)


def _pair(edit: Signal) -> Record:
    return {
        "prompt": _as_text(_prompt(edit)),
        "chosen": _as_text(edit.payload["corrected"]),
        "rejected": _as_text(edit.payload["original"]),
        "producer": edit.producer,
        "task_type": edit.task_type,
        "edit_labels": edit.edit_labels,
        "occurred_at": to_json(edit.occurred_at),
        "feedback_id": str(edit.event_id),
    }


def _prompt(edit: Signal) -> Any:
    """Never a request's own `prompt`, which holds the rejected draft."""
    was_asked = edit.event.category == FeedbackCategory.REQUEST_FOR_HUMAN
    title = edit.event.payload.get("title") if was_asked else None
    return edit.payload.get("prompt") or title or edit.task_type


def _as_text(value: Any) -> str:
    """Trainers want one type in a column, so a tool's arguments become JSON text."""
    return value if isinstance(value, str) else compact(value)
