"""Entries on endpoints, and how each replays. None holds a secret or a whole address."""

from urllib.parse import urlsplit

from feedback.log import registry
from feedback.log.replay import Change, Ledger
from notifications.webhooks.models import Endpoint

CONTENT = ("name", "origin", "topics")


def register() -> None:
    registry.add_entry_type("webhook.added", _added)
    for change in ("changed", "disabled", "rotated"):
        registry.add_entry_type(f"webhook.{change}", _changed)
    registry.add_entry_type("webhook.removed", _removed)
    registry.add_table(Endpoint, unlogged={"sealed_url", "sealed_secret", "sealed_old_secret"})


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def _added(ledger: Ledger, change: Change) -> None:
    ledger.add(Endpoint, project_id=change.project_id, **change.data)


def _changed(ledger: Ledger, change: Change) -> None:
    ledger.update(Endpoint, change.about, **change.data)


def _removed(ledger: Ledger, change: Change) -> None:
    ledger.update(Endpoint, change.about, removed_at=change.occurred_at)
