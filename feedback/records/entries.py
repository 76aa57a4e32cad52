"""The log's entries about events and retention, and how each is replayed."""

from feedback.client.wire.events import FeedbackCategory, FeedbackStatus
from feedback.log import registry
from feedback.log.erasure import ERASED
from feedback.log.replay import Change, Ledger
from feedback.records.models import Event, Retention

ERASED_ENTRY = "feedback.erased"


def register() -> None:
    registry.add_entry_type("feedback.received", _received, blank=_blank_event)
    for status in set(FeedbackStatus) - {FeedbackStatus.RECEIVED}:
        registry.add_entry_type(f"feedback.{status}", _moved)
    registry.add_entry_type(ERASED_ENTRY, _erased)
    registry.add_entry_type("retention.changed", _retention_changed)
    registry.add_table(Event)
    registry.add_table(Retention)


def _blank_event(data: registry.Data) -> registry.Data:
    """The source and the category are blanked too, because they can be a user's own words."""
    is_request = data["is_request"]
    return {
        "source": "erased",
        "category": FeedbackCategory.REQUEST_FOR_HUMAN.value if is_request else "erased",
        "target": {"type": "erased", "id": "erased"},
        "payload": {"title": ERASED, "prompt": None} if is_request else {},
        "correlation_id": data["feedback_id"],
    }


def _received(ledger: Ledger, change: Change) -> None:
    usual = {"occurred_at": change.occurred_at, "owner": change.actor}
    columns = Event.columns_from(usual | change.data)
    ledger.add(
        Event,
        id=columns.pop("feedback_id"),
        project_id=change.project_id,
        position=change.position,
        created_at=change.occurred_at,
        updated_at=change.occurred_at,
        **columns,
    )


def _moved(ledger: Ledger, change: Change) -> None:
    changed = {name: change.data[name] for name in ("status", "resolution") if name in change.data}
    ledger.update(Event, change.about, updated_at=change.occurred_at, **changed)


def _erased(ledger: Ledger, change: Change) -> None:
    ledger.update(Event, change.about, erased_at=change.occurred_at)


def _retention_changed(ledger: Ledger, change: Change) -> None:
    ledger.add(Retention, project_id=change.project_id, **change.data)
