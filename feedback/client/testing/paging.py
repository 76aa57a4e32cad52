"""A page of what a `FakeDesk` holds."""

from collections.abc import Callable, Sequence
from typing import Any

from feedback.client.wire.base import Page, PageQuery


def page_of[Item](
    items: Sequence[Item], query: PageQuery, fits: Callable[[Item, str, Any], bool], *, order: str
) -> Page[Item]:
    """`items` are oldest first, and `fits` is asked about each filter that the query sets."""
    numbered = list(enumerate(items, start=1))
    if order == "oldest":
        numbered = numbered[int(query.cursor or 0) :]
    else:
        numbered = [(n, i) for n, i in numbered[::-1] if not query.cursor or n < int(query.cursor)]
    filters = query.model_dump(exclude_defaults=True, exclude={"order", "limit", "cursor"})
    found = [(n, i) for n, i in numbered if all(fits(i, *each) for each in filters.items())]
    cursor = str(found[query.limit - 1][0]) if len(found) > query.limit else None
    return Page[Any](items=[item for _, item in found[: query.limit]], next_cursor=cursor)
