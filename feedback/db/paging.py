"""Pages of rows, each bounded in count and in bytes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from django.db.models import Model, QuerySet
from pydantic_core import to_json

from feedback.client.wire import limits
from feedback.client.wire.base import Page, PageQuery, Wire

MOST_PAGE_BYTES = 4 * 1024 * 1024
FIRST_BATCH, _LARGEST_BATCH = 16, 64


def page_of[M: Model, Item](
    rows: QuerySet[M],
    query: PageQuery,
    present: Callable[[list[M]], list[Item]],
    *,
    newest_first: bool = True,
) -> Page[Item]:
    """A page of rows that have a log `position`, which a cursor can follow with nothing missed."""
    if query.cursor is not None:
        rows = rows.filter(**{"position__lt" if newest_first else "position__gt": query.cursor})
    batches = in_batches(rows, most=page_size(query.limit) + 1, newest_first=newest_first)
    marked = (
        (row.serializable_value("position"), item)
        for batch in batches
        for row, item in zip(batch, present(batch), strict=True)
    )
    return bounded_page(marked, query.limit)


def page_by_offset[Row, Item](
    rows: "Sequence[Row] | QuerySet[Any, Row]", query: PageQuery, present: Callable[[Row], Item]
) -> Page[Item]:
    """A page of what is ranked or named, and so has no position in the log to follow."""
    start = int(query.cursor or 0)
    found = rows[start : start + page_size(query.limit) + 1]
    read = found.iterator(_LARGEST_BATCH) if isinstance(found, QuerySet) else found
    return bounded_page(enumerate(map(present, read), start=start + 1), query.limit)


def page_size(limit: int) -> int:
    return min(limit, limits.MAX_PAGE_SIZE)


def in_batches[M: Model](
    rows: QuerySet[M], *, most: int, newest_first: bool, size: int = FIRST_BATCH
) -> Iterator[list[M]]:
    """By position. Batches start small, so that large rows fill a page before many are read."""
    rest = rows = rows.order_by("-position" if newest_first else "position")
    while size := min(size, most):
        if batch := list(rest[:size]):
            yield batch
        if len(batch) < size:
            return
        last = batch[-1].serializable_value("position")
        rest = rows.filter(**{"position__lt" if newest_first else "position__gt": last})
        most, size = most - size, min(4 * size, _LARGEST_BATCH)


def bounded_page[Item](marked: Iterable[tuple[object, Item]], limit: int) -> Page[Item]:
    """Each item comes with the cursor that leads past it. The first is taken whatever its size."""
    items: list[Item] = []
    room, cursor = MOST_PAGE_BYTES, None
    for past_it, item in marked:
        room -= len(item.model_dump_json().encode() if isinstance(item, Wire) else to_json(item))
        if len(items) == page_size(limit) or (items and room < 0):
            return Page(items=items, next_cursor=str(cursor))
        items.append(item)
        cursor = past_it
    return Page(items=items)
