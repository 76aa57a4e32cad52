"""The log as a feed: reading it from a position, and waking the callers that wait for more."""

from collections.abc import Iterator, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from feedback.client.wire import limits
from feedback.client.wire.entries import LogEntry, LogPage, LogQuery
from feedback.domain.actors import Actor, Permission
from feedback.log import publishing, registry
from feedback.log.models import Entry, Head
from feedback.log.replay import Change
from feedback.log.writing import Log
from feedback.records.models import Event
from feedback.records.visibility import events_visible_to
from feedback.work.live import announce

# These bound the cost of one call, however few entries match.
MOST_POSITIONS = 20_000
MOST_ENTRIES = 2000
MOST_CHARACTERS = 4 * 1024 * 1024
_ENTRIES_PER_QUERY = 100


def log_group(project_id: UUID) -> str:
    return f"log.{project_id.hex}"


def announce_entries(log: Log, _: Sequence[Entry]) -> None:
    """Sends one empty message for the whole transaction. Listeners read the entries themselves."""
    announce(log_group(log.actor.project_id))


def read_log(query: LogQuery, *, actor: Actor) -> LogPage:
    """Positions follow the order of commits, so no entry can later appear before `position`."""
    actor.require(Permission.READ)
    head = Head.objects.values_list("position", flat=True).get(pk=actor.project_id)
    # One object's entries have their own index, so the limit on positions is not needed.
    end = head if query.about else min(head, query.start + MOST_POSITIONS)
    items, stopped_at = _scan(query, end, actor) if query.start < end else ([], query.start)
    position = end if stopped_at is None else stopped_at
    cursor = str(position) if position < head else None
    return LogPage.model_construct(items=items, next_cursor=cursor, position=position, head=head)


def _scan(query: LogQuery, end: int, actor: Actor) -> tuple[list[LogEntry], int | None]:
    """Returns the matching entries, and the position at which a limit stopped the scan, if any."""
    items: list[LogEntry] = []
    limit, characters = min(query.limit, limits.MAX_PAGE_SIZE), 0
    candidates = _candidates(query, actor).filter(position__lte=end)
    for count, entry in enumerate(_in_order(candidates, after=query.start), start=1):
        change = Change.of(entry)
        if not query.topic or publishing.is_on(query.topic, change):
            items.append(publishing.as_wire(change, whole=actor.can(Permission.AUDIT)))
        characters += len(entry.content.body)
        if len(items) >= limit or count >= MOST_ENTRIES or characters >= MOST_CHARACTERS:
            return items, entry.position
    return items, None


def _candidates(query: LogQuery, actor: Actor) -> QuerySet[Entry]:
    types = [
        name
        for name in registry.entry_types
        if actor.can(Permission.AUDIT) or publishing.is_open(name)
        if not query.topic or any(publishing.could_be_on(each, name) for each in query.topic)
    ]
    entries = Entry.objects.filter(project=actor.project_id, type__in=types)
    if visible := events_visible_to(actor):
        entries = entries.filter(Exists(Event.objects.filter(visible, pk=OuterRef("about"))))
    return entries.filter(about=query.about) if query.about else entries


def _in_order(entries: QuerySet[Entry], *, after: int) -> Iterator[Entry]:
    ordered = entries.select_related("content").order_by("position")
    while True:
        chunk = list(ordered.filter(position__gt=after)[:_ENTRIES_PER_QUERY])
        yield from chunk
        if len(chunk) < _ENTRIES_PER_QUERY:
            return
        after = chunk[-1].position
