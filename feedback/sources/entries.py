"""Entries on sources, and how each replays. A secret is in none of them."""

from feedback.log import registry
from feedback.log.replay import Change, Ledger
from feedback.sources.models import Source

_UNLOGGED = {"sealed_secret", "sealed_old_secret", "recorded_at", "refused_at", "refusal"}


def register() -> None:
    registry.add_entry_type("source.added", _added)
    registry.add_entry_type("source.changed", _changed)
    registry.add_entry_type("source.rotated", _changed)
    registry.add_entry_type("source.removed", _removed)
    registry.add_table(Source, unlogged=_UNLOGGED)


def _added(ledger: Ledger, change: Change) -> None:
    ledger.add(Source, project_id=change.project_id, **change.data)


def _changed(ledger: Ledger, change: Change) -> None:
    ledger.update(Source, change.about, **change.data)


def _removed(ledger: Ledger, change: Change) -> None:
    ledger.update(Source, change.about, removed_at=change.occurred_at)
