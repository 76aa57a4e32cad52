"""A `FeedbackQuery` as a command line or a URL gives it."""

import re
from collections.abc import Mapping
from typing import Any

from feedback.client.wire.events import FeedbackQuery

#: An export is whole, so it has no pages.
FILTERS = tuple(name for name in FeedbackQuery.model_fields if name not in {"limit", "cursor"})

_WITHOUT_ZONE = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


def query_from(given: Mapping[str, Any]) -> FeedbackQuery:
    """Oldest first unless told, which is the order to import in. A time with no zone is in UTC."""
    filters = {name: given[name] for name in FILTERS if given.get(name)}
    for name, value in filters.items():
        if name.endswith(("_after", "_before")) and (bare := _WITHOUT_ZONE.fullmatch(value)):
            filters[name] = f"{value}Z" if bare["time"] else f"{value}T00:00Z"
    return FeedbackQuery.from_input({"order": "oldest"} | filters)
