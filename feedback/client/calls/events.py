"""Recording events, finding them, and moving them through their lifecycle.

A move that the lifecycle does not allow raises `IllegalMove`.
"""

import builtins
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, Self, TypeAlias
from uuid import UUID

from feedback.client.batches import send_batches
from feedback.client.calls.base import Calls, LookUp, given, repeatable
from feedback.client.connection import Call
from feedback.client.errors import DeskError, Invalid, NotFound
from feedback.client.wire import limits
from feedback.client.wire.base import Page
from feedback.client.wire.events import (
    MOVE_VERBS,
    ExecutionContext,
    FeedbackEvent,
    FeedbackProvenanceReference,
    FeedbackQuery,
    FeedbackSubmission,
    FeedbackTarget,
    Move,
)
from feedback.client.wire.events import FeedbackStatus as Status

Submission: TypeAlias = FeedbackSubmission | Mapping[str, Any]

Resolution: TypeAlias = Mapping[str, Any] | str | None


class FeedbackPage(list[FeedbackEvent]):
    """One page of events. Unless it is the last, `next_cursor` is the `cursor` of the next."""

    next_cursor: str | None = None

    @classmethod
    def _from_reply(cls, data: Any) -> Self:
        page = Page[Any].from_reply(data)
        events = cls(map(FeedbackEvent.from_reply, page.items))
        events.next_cursor = page.next_cursor
        return events


def as_id(feedback_id: UUID | str) -> UUID:
    try:
        return UUID(str(feedback_id))
    except ValueError:
        raise NotFound(f"There is no feedback {feedback_id!r}: that is not a UUID.") from None


class EventCalls(Calls):
    def submit(
        self,
        *,
        source: str,
        category: str,
        target: FeedbackTarget | Mapping[str, Any],
        payload: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        execution_context: ExecutionContext | Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        feedback_type: str | None = None,
        subject_id: str | None = None,
        correlation_id: str | None = None,
        occurred_at: datetime | str | None = None,
        provenance: FeedbackProvenanceReference | Mapping[str, Any] | None = None,
    ) -> FeedbackEvent:
        """Record one event. A repeated `idempotency_key` returns the first."""
        body = self._body_of(
            {
                "source": source,
                "category": category,
                "target": target,
                "payload": payload,
                "metadata": metadata,
                "execution_context": execution_context,
                "idempotency_key": idempotency_key,
                "feedback_type": feedback_type,
                "subject_id": subject_id,
                "correlation_id": correlation_id,
                "occurred_at": occurred_at,
                "provenance": provenance,
            }
        )
        return self._transport().send(Call("POST", "/feedback", FeedbackEvent.from_reply, body))

    def submit_many(self, items: Iterable[Submission]) -> builtins.list[UUID | DeskError]:
        """Each item's `feedback_id` or its error, in order. A bad item does not affect the others.

        An item holds the arguments of `submit`. There may be any number of items.
        """
        look_up = cache(self._reference)
        checked = [self._checked(item, look_up) for item in items]
        bodies = [body for body in checked if not isinstance(body, Invalid)]
        outcomes = iter(send_batches(self._transport(), bodies))
        return [body if isinstance(body, Invalid) else next(outcomes) for body in checked]

    def get(self, feedback_id: UUID | str) -> FeedbackEvent | None:
        """The event, or None if the project has none by this id."""
        try:
            call = Call("GET", f"/feedback/{as_id(feedback_id)}", FeedbackEvent.from_reply)
            return self._transport_for_reads().send(call)
        except NotFound:
            return None

    def query(self, query: FeedbackQuery | None = None, /, **filters: Any) -> FeedbackPage:
        """One page of the events that match. `filters` are fields of `FeedbackQuery`."""
        fields = given((query.as_input() if query else {}) | filters)
        params = FeedbackQuery.from_input(fields).as_input()
        call = Call("GET", "/feedback", FeedbackPage._from_reply, params=params)
        return self._transport_for_reads().send(call)

    def list(self, /, *, limit: int | None = None, **filters: Any) -> builtins.list[FeedbackEvent]:
        """All the events that match, or the first `limit`, however many pages they take."""
        filters["limit"] = limits.MAX_PAGE_SIZE if limit is None else limit
        page = self.query(**filters)
        found = [*page]
        while page.next_cursor and (limit is None or len(found) < limit):
            page = self.query(**filters | {"cursor": page.next_cursor})
            found += page
        return found[:limit]

    def acknowledge(self, feedback_id: UUID | str) -> FeedbackEvent:
        return self._move(feedback_id, Status.ACKNOWLEDGED)

    def mark_handled(self, feedback_id: UUID | str) -> FeedbackEvent:
        return self._move(feedback_id, Status.HANDLED)

    def resolve(self, feedback_id: UUID | str, *, resolution: Resolution = None) -> FeedbackEvent:
        """Close an event that has been handled."""
        return self._move(feedback_id, Status.RESOLVED, resolution=resolution)

    def reject(
        self, feedback_id: UUID | str, *, reason: str | None = None, resolution: Resolution = None
    ) -> FeedbackEvent:
        """The `reason` goes in the log. The `resolution` goes in the log and on the event."""
        return self._move(feedback_id, Status.REJECTED, reason=reason, resolution=resolution)

    def cancel(
        self, feedback_id: UUID | str, *, reason: str | None = None, resolution: Resolution = None
    ) -> FeedbackEvent:
        return self._move(feedback_id, Status.CANCELLED, reason=reason, resolution=resolution)

    def expire(
        self, feedback_id: UUID | str, *, reason: str | None = None, resolution: Resolution = None
    ) -> FeedbackEvent:
        return self._move(feedback_id, Status.EXPIRED, reason=reason, resolution=resolution)

    def _move(self, feedback_id: UUID | str, status: Status, **details: Any) -> FeedbackEvent:
        path = f"/feedback/{as_id(feedback_id)}/{MOVE_VERBS[status]}"
        body = Move.from_input(given(details)).as_input()
        return self._transport().send(Call("POST", path, FeedbackEvent.from_reply, body))

    def _checked(self, item: Submission, look_up: LookUp) -> dict[str, Any] | Invalid:
        if not isinstance(item, FeedbackSubmission | Mapping):
            return Invalid.field("body", "must be an object")
        try:
            return self._body_of(dict(item), look_up)
        except Invalid as error:
            return error

    def _body_of(self, fields: Mapping[str, Any], look_up: LookUp | None = None) -> dict[str, Any]:
        return FeedbackSubmission.from_input(
            repeatable(self._with_provenance(fields, look_up))
        ).as_input()
