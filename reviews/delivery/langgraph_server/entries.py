"""Entries on servers, and how each replays. A key is in none of them."""

from feedback.log import registry
from feedback.log.replay import Change, Ledger
from reviews.delivery.langgraph_server.models import Server

CONTENT = ("name", "url", "has_key")


def register() -> None:
    registry.add_entry_type("server.added", _saved)
    registry.add_entry_type("server.changed", _saved)
    registry.add_entry_type("server.removed", _removed)
    scanning = {"lease_token", "lease_ends_at", "scan_at", "scanned_at", "problem"}
    registry.add_table(Server, unlogged={"sealed_key", *scanning})


def _saved(ledger: Ledger, change: Change) -> None:
    columns = {name: change.data[name] for name in CONTENT}
    ledger.add(Server, id=change.about, project_id=change.project_id, **columns)


def _removed(ledger: Ledger, change: Change) -> None:
    ledger.update(Server, change.about, removed_at=change.occurred_at)
