"""Events, as the API gives them and as a table's rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from feedback.client.documents import compact
from feedback.client.wire.events import FeedbackQuery
from feedback.domain.actors import Actor
from feedback.learning.models import Signal
from feedback.records.models import EXECUTION_IDS, Event
from feedback.transfer.exporting.paging import pages
from feedback.transfer.spreadsheets import PAYLOAD_COLUMNS

type Record = dict[str, Any]

COLUMNS = (
    *("feedback_id", "occurred_at", "source", "category", "target_type", "target_id", "status"),
    *PAYLOAD_COLUMNS,
    *("payload", "resolution", "feedback_type", "subject_id", "correlation_id", *EXECUTION_IDS),
    *("metadata", "target_metadata", "context_metadata", "provenance", "signals", "is_request"),
    *("idempotency_key", "created_at", "updated_at", "erased_at"),
)


def records(events: QuerySet[Event], query: FeedbackQuery, actor: Actor) -> Iterator[list[Record]]:
    for page in pages(events, actor.project_id, newest_first=query.order == "newest"):
        signals: defaultdict[UUID, list[Signal]] = defaultdict(list)
        for signal in Signal.objects.filter(event__in=page).order_by("position"):
            signals[signal.event_id].append(signal)
        yield [_record(event, signals[event.id]) for event in page]


def _record(event: Event, signals: list[Signal]) -> Record:
    for signal in signals:
        signal.event = event
    wire = event.as_wire().model_dump(mode="json")
    captured = [signal.as_wire().model_dump(mode="json") for signal in signals]
    more = {"is_request": event.is_request, "signals": captured}
    return {"feedback_id": wire["feedback_id"]} | wire | more


def flattened(record: Record) -> Record:
    context = record["execution_context"] or {}
    flat = record | {f"target_{name}": value for name, value in record["target"].items()}
    flat |= {name: context.get(name) for name in EXECUTION_IDS}
    flat |= {name: record["payload"].get(name) for name in PAYLOAD_COLUMNS}
    flat["context_metadata"] = context.get("metadata")
    flat |= {name: flat.get(name) or None for name in ("metadata", "target_metadata", "signals")}
    if isinstance(record["resolution"], str):
        # In quotes, or text that looks like an object would come back as one.
        flat["resolution"] = compact(record["resolution"])
    return flat
