"""Entries on feedback, and how each replays."""

from feedback.client.wire.events import FeedbackStatus
from feedback.log import registry
from feedback.log.replay import Change, Ledger
from feedback.records.models import Event


def register() -> None:
    for status in FeedbackStatus:
        replay = _received if status is FeedbackStatus.RECEIVED else _moved
        registry.add_entry_type(f"feedback.{status}", replay)
    registry.add_table(Event)


def _received(ledger: Ledger, change: Change) -> None:
    columns = Event.columns_from({"occurred_at": change.occurred_at, **change.data})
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
