"""Recording events."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from feedback.client.batches import send_batches
from feedback.client.calls.base import Calls, LookUp, repeatable
from feedback.client.connection import Call
from feedback.client.errors import DeskError, Invalid
from feedback.client.wire.events import (
    ExecutionContext,
    FeedbackEvent,
    FeedbackProvenanceReference,
    FeedbackSubmission,
    FeedbackTarget,
)

type Item = FeedbackSubmission | Mapping[str, Any]


class SubmittingCalls(Calls):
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
        return self._line().send(Call("POST", "/feedback", FeedbackEvent.from_reply, body))

    def submit_many(self, items: Iterable[Item]) -> list[UUID | DeskError]:
        """Each item's `feedback_id` or its error, in order. A bad item loses no good one.

        An item holds the arguments of `submit`. There may be any number of them.
        """
        look_up = cache(self._reference)
        checked = [self._checked(item, look_up) for item in items]
        bodies = [body for body in checked if not isinstance(body, Invalid)]
        outcomes = iter(send_batches(self._line(), bodies))
        return [body if isinstance(body, Invalid) else next(outcomes) for body in checked]

    def _checked(self, item: Item, look_up: LookUp) -> dict[str, Any] | Invalid:
        if not isinstance(item, FeedbackSubmission | Mapping):
            return Invalid.field("body", "must be an object")
        try:
            return self._body_of(dict(item), look_up)
        except Invalid as error:
            return error

    def _body_of(self, fields: Mapping[str, Any], look_up: LookUp | None = None) -> dict[str, Any]:
        return FeedbackSubmission.from_input(repeatable(self._cited(fields, look_up))).as_input()
