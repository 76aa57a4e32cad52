"""A page of events in a bounded time, whatever the filters and however long the record.

Text and ids have indexes. Other filters have none, since each would slow every write. So the log is
searched a stretch at a time, and a search that runs out of patience hands back a cursor.
"""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet

from feedback.client.wire.base import Page
from feedback.client.wire.events import FeedbackEvent, FeedbackQuery
from feedback.db.paging import FIRST_BATCH, bounded_page, in_batches, page_size
from feedback.domain.actors import Actor
from feedback.log.models import Entry, Head
from feedback.records.corpus import EVENTS
from feedback.records.models import Event
from feedback.records.queries import events_matching
from feedback.search.queries import Search

FIRST_STRETCH = 20_000
#: For the API. A program would rather wait than get a short page.
PATIENCE_SECONDS = 5.0
# Entries are stamped by their writers' clocks, so times follow positions only roughly.
_CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Found:
    events: list[Event]
    page: Page[FeedbackEvent]
    #: Set where the search stopped short of a full page: how far in time it came.
    reached: datetime | None = None


def scan(
    query: FeedbackQuery,
    *,
    actor: Actor,
    patience: float = PATIENCE_SECONDS,
    first_batch: int = FIRST_BATCH,
    narrowed: Callable[[QuerySet[Event]], QuerySet[Event]] = lambda events: events,
) -> Found:
    deadline, most = time.monotonic() + patience, page_size(query.limit) + 1
    events: list[Event] = []
    stopped_at: int | None = None

    def marked() -> Iterator[tuple[int, FeedbackEvent]]:
        nonlocal stopped_at
        newest_first = query.order == "newest"
        for rows, end in _stretches(narrowed(events_matching(query, actor=actor)), query, actor):
            left = most - len(events)
            for batch in in_batches(rows, most=left, newest_first=newest_first, size=first_batch):
                events.extend(batch)
                yield from ((event.position, event.as_wire()) for event in batch)
            if end is not None and time.monotonic() > deadline:
                stopped_at = end
                return

    page = bounded_page(marked(), query.limit)
    if stopped_at is None:
        return Found(events[: len(page.items)], page)
    page.next_cursor = str(stopped_at)
    return Found(events, page, _time_at(actor.project_id, stopped_at))


def _stretches(
    matching: QuerySet[Event], query: FeedbackQuery, actor: Actor
) -> Iterator[tuple[QuerySet[Event], int | None]]:
    """The matches in each stretch, and the position at which it ends unless it is the last."""
    size = FIRST_STRETCH
    ahead = _positions_for(query, actor.project_id)[:: -1 if query.order == "newest" else 1]
    search = query.text and Search.for_text(EVENTS, actor.project_id, [query.text])
    while ahead:
        candidates, covered = search.candidates(ahead) if search else ([], 0)
        if covered >= min(size, len(ahead)):
            rows = matching.filter(position__in=candidates)
        else:  # Where the text is common, another filter may be the one that picks.
            stretch, size = ahead[:size], size * 2
            covered = len(stretch)
            rows = matching.filter(position__range=sorted((stretch[0], stretch[-1])))
        end, ahead = ahead[covered - 1], ahead[covered:]
        yield rows, end if ahead else None


def _positions_for(query: FeedbackQuery, project_id: UUID) -> range:
    positions = range(1, Head.objects.get(project=project_id).position + 1)
    if query.cursor is not None:
        cursor = int(query.cursor)
        positions = (
            positions[: max(cursor - 1, 0)] if query.order == "newest" else positions[cursor:]
        )

    def first_from(moment: datetime, slack: timedelta) -> int:
        return bisect_left(positions, slack, key=lambda at: _time_at(project_id, at) - moment)

    if query.created_after and len(positions) > FIRST_STRETCH:
        positions = positions[first_from(query.created_after, -_CLOCK_SKEW) :]
    if query.created_before and len(positions) > FIRST_STRETCH:
        positions = positions[: first_from(query.created_before, _CLOCK_SKEW)]
    return positions


def _time_at(project_id: UUID, position: int) -> datetime:
    entries = Entry.objects.filter(project=project_id, position__lte=position)
    return entries.order_by("-position").values_list("occurred_at", flat=True)[0]
