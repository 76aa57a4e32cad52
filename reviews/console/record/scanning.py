"""A page of events in a bounded time, whatever the filters and however long the record.

Most filters have no index, since each would slow every write. So the log is searched a stretch
at a time, and a search that runs out of patience hands back a cursor to go on from.
"""

import time
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from feedback.client.wire import limits
from feedback.client.wire.events import FeedbackQuery
from feedback.domain.actors import Actor
from feedback.log.models import Entry, Head
from feedback.records.models import Event
from feedback.records.queries import events_matching

FIRST_STRETCH = 20_000
PATIENCE_SECONDS = 0.4
# Entries are stamped by their writers' clocks, so times follow positions only roughly.
_CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True)
class Found:
    events: list[Event]
    cursor: int | None = None
    #: Set where the search stopped short of a full page: how far in time it came.
    reached: datetime | None = None


def scan(query: FeedbackQuery, *, actor: Actor) -> Found:
    limit, step = min(query.limit, limits.MAX_PAGE_SIZE), -1 if query.order == "newest" else 1
    matching = events_matching(query, actor=actor).order_by("-position" if step < 0 else "position")
    ahead = _positions_for(query, actor.project_id)[::step]
    deadline, size = time.monotonic() + PATIENCE_SECONDS, FIRST_STRETCH
    events: list[Event] = []
    while ahead:
        stretch, ahead, size = ahead[:size], ahead[size:], size * 2
        ends = sorted((stretch[0], stretch[-1]))
        events += matching.filter(position__range=ends)[: limit + 1 - len(events)]
        if len(events) > limit:
            return Found(events[:limit], events[limit - 1].position)
        if ahead and time.monotonic() > deadline:
            return Found(events, stretch[-1], _time_at(actor.project_id, stretch[-1]))
    return Found(events)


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
