"""Moving events through their lifecycle. A move that it does not allow raises `IllegalMove`."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from feedback.client.calls.base import Calls, given
from feedback.client.calls.reading import as_id
from feedback.client.connection import Call
from feedback.client.wire.events import MOVE_VERBS, FeedbackEvent, Move
from feedback.client.wire.events import FeedbackStatus as Status

type Resolution = Mapping[str, Any] | str | None


class MovingCalls(Calls):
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
        """The `reason` goes in the log, and the `resolution` also on the event."""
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
        return self._line().send(Call("POST", path, FeedbackEvent.from_reply, body))
