"""A `FeedbackQuery` as a command line or a URL gives it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from feedback.client.errors import Invalid
from feedback.client.wire.events import FeedbackQuery

#: An export is whole, so it has no pages.
FILTERS = tuple(name for name in FeedbackQuery.model_fields if name not in {"limit", "cursor"})


def query_from(given: Mapping[str, Any]) -> FeedbackQuery:
    """Oldest first unless told, which is the order to import in. A time with no zone is in UTC."""
    filters = {name: given[name] for name in FILTERS if given.get(name)}
    for name, value in filters.items():
        if name.endswith(("_after", "_before")):
            filters[name] = _moment(name, value)
    return FeedbackQuery.from_input({"order": "oldest"} | filters)


def _moment(name: str, text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        cause = "must be a date or a time, such as 2026-01-31 or 2026-01-31 09:30"
        raise Invalid.field(name, cause) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
