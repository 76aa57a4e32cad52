"""Finding events: by id, by filter and by text."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Q, QuerySet

from feedback.client.errors import NotFound
from feedback.client.search_text import folded, text_of_event
from feedback.client.wire.base import Page
from feedback.client.wire.events import FeedbackEvent, FeedbackQuery
from feedback.db.paging import FIRST_BATCH, bounded_page, in_batches, page_size
from feedback.db.statements import ID
from feedback.domain.actors import Actor, Permission
from feedback.log.models import Entry, Head
from feedback.records.models import BUILT_IN_NAMES, Event
from feedback.records.threads import on_thread
from feedback.records.visibility import events_visible_to, require_reader
from feedback.search.index import Corpus, Document
from feedback.search.queries import Search

#: The ids that are found through the text index, since an index for each would slow every write.
MINOR_IDS = (
    *("checkpoint_id", "task_id", "message_id"),
    *("tool_call_id", "generation_id", "interrupt_id"),
)

_MOST_NAMES = 1000

_LOOKUPS = {
    "created_after": "created_at__gte",
    "created_before": "created_at__lt",
    "occurred_after": "occurred_at__gte",
    "occurred_before": "occurred_at__lt",
    "status": "status__in",
}

FIRST_STRETCH = 20_000
#: How long a search for the API may take. A program would rather wait than get a short page.
PATIENCE_SECONDS = 5.0
# Each writer stamps entries with its own clock, so times follow positions only roughly.
_CLOCK_SKEW = timedelta(minutes=5)


def document_of(event: Event) -> Document:
    text = text_of_event(event.payload, event.resolution, event.is_request)
    return Document(event.position, text, [*filter(None, (getattr(event, n) for n in MINOR_IDS))])


def _read_documents(events: QuerySet[Event]) -> Iterator[Document]:
    columns = ("position", "payload", "resolution", "is_request", *MINOR_IDS)
    return map(document_of, events.only(*columns))


EVENTS = Corpus("feedback", "records.Event", _read_documents)


def with_minor_id(project_id: UUID, identifier: str) -> Q:
    in_a_column = reduce(or_, (Q((name, identifier)) for name in MINOR_IDS))
    return Search.for_id(EVENTS, project_id, identifier).indexed() & in_a_column


def find_event(feedback_id: UUID, *, actor: Actor) -> Event:
    event = Event.objects.filter(project=actor.project_id, pk=feedback_id).first()
    if event is None:
        raise NotFound(f"There is no feedback {feedback_id}.")
    require_reader(actor, event, "feedback")
    return event


def events_of(actor: Actor) -> QuerySet[Event]:
    actor.require(Permission.READ)
    return Event.objects.filter(events_visible_to(actor), project=actor.project_id)


def events_matching(query: FeedbackQuery, *, actor: Actor) -> QuerySet[Event]:
    """Tests the text of each event, which suits an export. `scan` is faster for one page."""
    filters = query.model_dump(exclude_defaults=True, exclude={"text", "order", "limit", "cursor"})
    events = events_of(actor)
    conditions = [_condition(name, value, actor.project_id) for name, value in filters.items()]
    if query.text is not None:
        conditions.append(Search.for_text(EVENTS, actor.project_id, [query.text]).tested())
    return events.filter(*conditions)


def _condition(name: str, value: Any, project_id: UUID) -> Q:
    if name == "thread_id":
        return on_thread(project_id, value)
    if name in BUILT_IN_NAMES:
        return Q((f"{name}__in", spellings_of(value, project_id, name)))
    if name in MINOR_IDS:
        return with_minor_id(project_id, value) & Q((name, value))
    return Q((_LOOKUPS.get(name, name), value))


@dataclass(frozen=True)
class EventPage:
    events: list[Event]
    page: Page[FeedbackEvent]
    #: If the search ran out of time before it had a full page, the date that it had got to.
    reached: datetime | None = None


def scan(
    query: FeedbackQuery,
    *,
    actor: Actor,
    patience: float = PATIENCE_SECONDS,
    first_batch: int = FIRST_BATCH,
    narrowed: Callable[[QuerySet[Event]], QuerySet[Event]] = lambda events: events,
) -> EventPage:
    """A page of events in a bounded time, whatever the filters and however long the log.

    Text and ids have indexes. Other filters have none, because each would slow every write. So the
    log is searched a stretch at a time. After `patience` seconds the search returns a cursor.
    """
    deadline, most = time.monotonic() + patience, page_size(query.limit) + 1
    events: list[Event] = []
    stopped_at: int | None = None

    def with_positions() -> Iterator[tuple[int, FeedbackEvent]]:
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

    page = bounded_page(with_positions(), query.limit)
    if stopped_at is None:
        return EventPage(events[: len(page.items)], page)
    page.next_cursor = str(stopped_at)
    return EventPage(events, page, _time_at(actor.project_id, stopped_at))


def _stretches(
    matching: QuerySet[Event], query: FeedbackQuery, actor: Actor
) -> Iterator[tuple[QuerySet[Event], int | None]]:
    """Yields the matches in each stretch, with the position where it ends (None for the last)."""
    size = FIRST_STRETCH
    ahead = _positions_for(query, actor.project_id)[:: -1 if query.order == "newest" else 1]
    search = query.text and Search.for_text(EVENTS, actor.project_id, [query.text])
    while ahead:
        candidates, covered = search.candidates(ahead) if search else ([], 0)
        if covered >= min(size, len(ahead)):
            rows = matching.filter(position__in=candidates)
        else:  # The text is common here, so another filter may narrow the search more.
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


def _custom_names(project_id: UUID, column: str) -> list[str]:
    """The project's own categories or sources.

    The query steps through the column's partial index from one name to the next, and reads no
    event.
    """
    # The database uses a partial index only if the query repeats its condition literally.
    built_in = ", ".join(f"'{name}'" for name in BUILT_IN_NAMES[column])
    least = (
        f"SELECT MIN({column}) FROM records_event "  # noqa: S608
        f"WHERE project_id = %s AND NOT ({column} IN ({built_in}))"
    )
    project = ID.get_db_prep_value(project_id, connection)
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE names(name) AS (SELECT ({least}) UNION ALL "  # noqa: S608
            f"SELECT ({least} AND {column} > name) FROM names WHERE name IS NOT NULL) "
            "SELECT name FROM names WHERE name IS NOT NULL LIMIT %s",
            [project, project, _MOST_NAMES],
        )
        return [name for (name,) in cursor.fetchall()]


def names_to_offer(project_id: UUID, column: str) -> list[str]:
    """The project's own names, for a menu.

    Any member may see all of them: queues hide only requests, and requests have built-in names.
    """
    return [n for n in _custom_names(project_id, column) if n != "erased" and n.isprintable()]


def spellings_of(name: str, project_id: UUID, column: str) -> set[str]:
    wanted = folded(name)
    return {name, wanted, *(n for n in _custom_names(project_id, column) if folded(n) == wanted)}
