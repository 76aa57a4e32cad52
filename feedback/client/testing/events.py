"""A `FakeDesk`'s feedback events, and its log of events and of requests' filing and closing."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID, uuid4

from feedback.client.documents import digest_of, to_json
from feedback.client.errors import Conflict, IllegalMove, NotFound
from feedback.client.masks import mask_credentials
from feedback.client.search_text import folded, text_of_event
from feedback.client.wire.base import Page, PageQuery, Wire
from feedback.client.wire.entries import LogEntry, LogPage, LogQuery
from feedback.client.wire.events import (
    ExecutionContext,
    ExecutionIds,
    FeedbackEvent,
    FeedbackQuery,
    FeedbackSubmission,
    Move,
)
from feedback.client.wire.events import FeedbackStatus as Status

Item = TypeVar("Item")

# A copy of the desk's table, which the client's wheel lacks. A contract test tries every pair on
# both.
_MOVES = {
    Status.RECEIVED: {Status.ACKNOWLEDGED, Status.REJECTED, Status.CANCELLED, Status.EXPIRED},
    Status.ACKNOWLEDGED: {Status.HANDLED, Status.REJECTED, Status.CANCELLED, Status.EXPIRED},
    Status.HANDLED: {Status.RESOLVED, Status.REJECTED, Status.CANCELLED},
}


class FakeLog:
    def __init__(self) -> None:
        self._entries: list[LogEntry] = []

    @property
    def head(self) -> int:
        return len(self._entries)

    def append(self, entry_type: str, about: UUID, data: dict[str, Any]) -> None:
        entry = LogEntry(
            position=self.head + 1,
            type=entry_type,
            actor="system",
            via="api",
            occurred_at=datetime.now(UTC),
            about=about,
            topics=[entry_type],
            data=to_json(data),
        )
        self._entries.append(entry)

    def read(self, query: LogQuery) -> LogPage:
        head = self.head
        items = [e for e in self._entries[query.start :] if _is_wanted(e, query)][: query.limit]
        position = items[-1].position if len(items) == query.limit else max(head, query.start)
        cursor = str(position) if position < head else None
        return LogPage(items=items, next_cursor=cursor, position=position, head=head)


def _is_wanted(entry: LogEntry, query: LogQuery) -> bool:
    patterns = (p.replace(".", r"\.").replace("*", "[^.]+").replace(">", ".+") for p in query.topic)
    is_on_topic = not query.topic or re.fullmatch("|".join(patterns), entry.type)
    return bool(is_on_topic) and query.about in {None, entry.about}


class FakeEvents:
    def __init__(self, log: FakeLog) -> None:
        self._log = log
        self._all: dict[UUID, FeedbackEvent] = {}
        self._of_requests: set[UUID] = set()
        self._by_key: dict[str, tuple[str, FeedbackEvent]] = {}

    def submitted(self) -> list[FeedbackEvent]:
        events = (e for e in list(self._all.values()) if e.feedback_id not in self._of_requests)
        return [FeedbackEvent.from_reply(event.model_dump()) for event in events]

    def submit(self, submission: FeedbackSubmission, request: Wire | None = None) -> FeedbackEvent:
        """`request` is the body that the submission stands for."""
        key = submission.idempotency_key or str(uuid4())
        sent = request or submission
        digest = digest_of(
            sent.model_dump(mode="json", exclude_defaults=True, exclude={"provenance"})
        )
        if key not in self._by_key:
            self._by_key[key] = digest, self._receive(submission, is_request=request is not None)
        first_digest, event = self._by_key[key]
        if digest != first_digest:
            detail = "idempotency_key: it was already used with another body."
            raise Conflict(detail, feedback_id=str(event.feedback_id))
        return event

    def find(self, feedback_id: UUID) -> FeedbackEvent:
        if feedback_id not in self._all:
            raise NotFound(f"There is no feedback {feedback_id}.")
        return self._all[feedback_id]

    def move(self, feedback_id: UUID, status: Status, move: Move) -> FeedbackEvent:
        if feedback_id in self._of_requests:
            raise Conflict("This feedback is a request, and follows its decision.")
        return self.advance(feedback_id, status, **move.model_dump(exclude_none=True))

    def advance(self, feedback_id: UUID, status: Status, **details: Any) -> FeedbackEvent:
        event, details = self.find(feedback_id), mask_credentials(details)
        if status is (previous := event.status):
            return event
        if status not in _MOVES.get(previous, ()):
            detail = f"Feedback that is {previous} cannot become {status}."
            raise IllegalMove(detail, current=previous, wanted=status)
        event.status, event.updated_at = status, datetime.now(UTC)
        event.resolution = details.get("resolution", event.resolution)
        facts = {"feedback_id": feedback_id, "previous_status": previous, "status": status}
        self._log.append(f"feedback.{status}", feedback_id, details | facts)
        return event

    def search(self, query: FeedbackQuery) -> Page[FeedbackEvent]:
        return page_of(list(self._all.values()), query, self.fits, order=query.order)

    def fits(self, event: FeedbackEvent, name: str, wanted: Any) -> bool:
        if name == "thread_id":
            return _is_on_thread(event, wanted, among=list(self._all.values()))
        return _fits(self._of_requests, event, name, wanted)

    def _receive(self, submission: FeedbackSubmission, *, is_request: bool) -> FeedbackEvent:
        feedback_id, now, context = uuid4(), datetime.now(UTC), submission.execution_context
        correlated = context and (context.thread_id or context.run_id or context.checkpoint_id)
        data = mask_credentials(submission.model_dump(mode="json", exclude_none=True))
        data["correlation_id"] = submission.correlation_id or correlated or str(feedback_id)
        data["feedback_id"] = feedback_id
        times = {"occurred_at": now, "created_at": now, "updated_at": now}
        event = FeedbackEvent.from_reply(times | data | {"status": Status.RECEIVED})
        self._all[feedback_id] = event
        if is_request:
            self._of_requests.add(feedback_id)
        self._log.append("feedback.received", feedback_id, data | {"is_request": is_request})
        return event


def _fits(requests: set[UUID], event: FeedbackEvent, name: str, wanted: Any) -> bool:
    match name.split("_"):
        case ["status"]:
            return event.status in wanted
        case ["text"]:
            is_request = event.feedback_id in requests
            return folded(wanted) in text_of_event(event.payload, event.resolution, is_request)
        case ["source" | "category"]:
            return folded(getattr(event, name)) == folded(wanted)
        case [moment, "after" | "before" as side]:
            return bool(getattr(event, f"{moment}_at") >= wanted) == (side == "after")
        case ["target", part]:
            return bool(getattr(event.target, part) == wanted)
    holder = event.execution_context if name in ExecutionIds.model_fields else event
    return bool(getattr(holder, name, None) == wanted)


def page_of(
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


def _is_on_thread(event: FeedbackEvent, thread_id: str, *, among: Iterable[FeedbackEvent]) -> bool:
    """A contract test checks this against the desk's own rule."""
    context = event.execution_context or ExecutionContext()
    threads = {context.thread_id, _target(event, "thread")} - {None}
    own_ids = {context.run_id, context.checkpoint_id, str(event.feedback_id)}
    is_correlated_by_default = context.thread_id is None and event.correlation_id in own_ids
    if event.correlation_id == thread_id and not is_correlated_by_default:
        return True
    if threads:
        return thread_id in threads
    runs = {_target(event, "run"), *_runs_of(event)} - {None}
    return any(
        each.execution_context.thread_id == thread_id and runs & _runs_of(each)
        for each in among
        if each.execution_context
    )


def _target(event: FeedbackEvent, kind: str) -> str | None:
    return event.target.id if event.target.type == kind else None


def _runs_of(event: FeedbackEvent) -> set[str | None]:
    return {each.run_id for each in (event.execution_context, event.provenance) if each}
