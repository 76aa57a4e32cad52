from collections.abc import Callable, Collection, Sequence
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet

from feedback.client.wire import limits
from feedback.client.wire.base import Page, PageQuery
from feedback.log.models import Entry
from feedback.log.replay import Change


def story(about: UUID) -> list[Change]:
    """Everything that happened to one event, member, key or queue, in order."""
    return stories([about])


def stories(abouts: Collection[UUID]) -> list[Change]:
    return [Change.of(entry) for entry in story_entries(abouts)]


def story_entries(abouts: Collection[UUID]) -> QuerySet[Entry]:
    return Entry.objects.filter(about__in=abouts).select_related("content").order_by("position")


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
    limit = min(query.limit, limits.MAX_PAGE_SIZE)
    found = list(rows.order_by("-position" if newest_first else "position")[: limit + 1])
    cursor = str(found[limit - 1].serializable_value("position")) if len(found) > limit else None
    return Page(items=present(found[:limit]), next_cursor=cursor)


def page_by_offset[Row, Item](
    rows: "Sequence[Row] | QuerySet[Any, Row]", query: PageQuery, present: Callable[[Row], Item]
) -> Page[Item]:
    """A page of what is ranked or named, and so has no position in the log to follow."""
    start, limit = int(query.cursor or 0), min(query.limit, limits.MAX_PAGE_SIZE)
    found = list(rows[start : start + limit + 1])
    cursor = str(start + limit) if len(found) > limit else None
    return Page(items=[*map(present, found[:limit])], next_cursor=cursor)
