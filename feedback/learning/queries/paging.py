from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import QuerySet

from feedback.client.wire import limits
from feedback.client.wire.base import Page, PageQuery


def page_by_offset[Row, Item](
    rows: "Sequence[Row] | QuerySet[Any, Row]",
    query: PageQuery,
    present: Callable[[list[Row]], list[Item]],
) -> Page[Item]:
    """For what is ranked or named, and so has no position in the log to follow."""
    start, limit = int(query.cursor or 0), min(query.limit, limits.MAX_PAGE_SIZE)
    found = list(rows[start : start + limit + 1])
    cursor = str(start + limit) if len(found) > limit else None
    return Page(items=present(found[:limit]), next_cursor=cursor)
