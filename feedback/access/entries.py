"""Entries on members and keys, and how each replays."""

from feedback.access.models import Key, Member
from feedback.log import registry
from feedback.log.replay import Change, Ledger, changes_no_row


def register() -> None:
    registry.add_entry_type("member.added", _member_added)
    registry.add_entry_type("member.changed", _member_changed)
    registry.add_entry_type("member.link_shown", changes_no_row)
    registry.add_entry_type("member.locked", changes_no_row)
    registry.add_entry_type("key.created", _key_created)
    registry.add_entry_type("key.changed", _key_changed)
    registry.add_entry_type("key.revoked", _key_revoked)
    registry.add_entry_type("key.rotated", _key_rotated)
    registry.add_entry_type("key.overlap_ended", changes_no_row)
    registry.add_table(Member)
    registry.add_table(Key, unlogged={"secret_hash"})


def _member_added(ledger: Ledger, change: Change) -> None:
    ledger.add(Member, project_id=change.project_id, created_at=change.occurred_at, **change.data)


def _member_changed(ledger: Ledger, change: Change) -> None:
    ledger.update(Member, change.about, **change.data)


def _key_created(ledger: Ledger, change: Change) -> None:
    # No entry holds the hash, so a key that is rebuilt from nothing opens nothing.
    made = {"created_at": change.occurred_at, "secret_hash": f"lost:{change.about}"}
    ledger.add(Key, project_id=change.project_id, **made, **change.data)


def _key_changed(ledger: Ledger, change: Change) -> None:
    ledger.update(Key, change.about, **change.data)


def _key_revoked(ledger: Ledger, change: Change) -> None:
    ledger.update(Key, change.about, revoked_at=change.occurred_at)


def _key_rotated(ledger: Ledger, change: Change) -> None:
    ledger.update(Key, change.about, prefix=change.data["prefix"])
