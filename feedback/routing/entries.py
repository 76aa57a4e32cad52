"""The log's entries about routes and handlers' results, and how each is replayed."""

from feedback.log import registry
from feedback.log.replay import Change, Ledger, changes_no_row
from feedback.routing.models import Route

RESULT = "handler.finished"


def register() -> None:
    registry.add_entry_type("route.saved", _saved)
    registry.add_entry_type("route.removed", _removed)
    # The moves that follow from a result are entries of their own.
    registry.add_entry_type(RESULT, changes_no_row, blank=_blank_result)
    registry.add_table(Route)


def _saved(ledger: Ledger, change: Change) -> None:
    ledger.add(Route, project_id=change.project_id, **change.data)


def _removed(ledger: Ledger, change: Change) -> None:
    ledger.update(Route, change.about, removed_at=change.occurred_at)


def _blank_result(data: registry.Data) -> registry.Data:
    """The handler's argument is blanked too, because a router may have made it from the event."""
    return {"handler": data["handler"].partition(":")[0], "routes": data["routes"]}
