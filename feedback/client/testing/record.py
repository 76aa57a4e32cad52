"""What a `FakeDesk` remembers."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from feedback.client.dialects import Dialect, Question, detect, outcome_of
from feedback.client.dialects.schemas import check_schema
from feedback.client.documents import differences, digest_of, fingerprint
from feedback.client.errors import AlreadyClosed, NotFound
from feedback.client.masks import mask_credentials
from feedback.client.wire.deliveries import Delivery, DeliveryState
from feedback.client.wire.events import FeedbackEvent, FeedbackStatus, FeedbackSubmission
from feedback.client.wire.requests import (
    ActionDecision,
    Ballot,
    RequestDraft,
    RequestState,
    ReviewRequest,
)


@dataclass
class Thread:
    graph: str
    name: str
    token: int = 0
    holder: str | None = None
    is_leased: bool = False
    carried: dict[str, Any] = field(default_factory=dict)


@dataclass
class Filed:
    request: ReviewRequest
    dialect: Dialect
    thread: Thread | None = None
    version: str | None = None
    carried: dict[str, Any] = field(default_factory=dict)
    actions: Sequence[ActionDecision] = ()
    attempted: bool = False

    @property
    def is_pending(self) -> bool:
        return self.request.state is RequestState.PENDING

    @property
    def delivery_state(self) -> DeliveryState | None:
        return self.request.delivery.state if self.request.delivery else None

    @property
    def is_flagged(self) -> bool:
        return self.delivery_state in {DeliveryState.FAILED, DeliveryState.NEEDS_OPERATOR}

    def id_in_context(self, name: str) -> str | None:
        return getattr(self.request.execution_context, name, None)

    def snapshot(self) -> ReviewRequest:
        return self.request.model_copy(deep=True)


class Record:
    def __init__(self) -> None:
        #: Held for every change, and notified after it.
        self.changed = threading.Condition()
        self.events: dict[UUID, FeedbackEvent] = {}
        self.requests: dict[UUID, Filed] = {}
        #: Requests with a delivery, in the order in which they closed.
        self.to_deliver: dict[UUID, Filed] = {}

    def submit(self, submission: FeedbackSubmission) -> FeedbackEvent:
        key = submission.idempotency_key
        if first := next(
            (e for e in self.events.values() if key and e.idempotency_key == key), None
        ):
            return first
        feedback_id, now, context = uuid4(), datetime.now(UTC), submission.execution_context
        correlated = context and (context.thread_id or context.run_id or context.checkpoint_id)
        self.events[feedback_id] = FeedbackEvent.from_reply(
            dict(submission)
            | mask_credentials({"payload": submission.payload, "metadata": submission.metadata})
            | {
                "feedback_id": feedback_id,
                "correlation_id": submission.correlation_id or correlated or str(feedback_id),
                "status": FeedbackStatus.RECEIVED,
                "occurred_at": submission.occurred_at or now,
                "created_at": now,
                "updated_at": now,
            }
        )
        return self.events[feedback_id]

    def file(self, draft: RequestDraft, *, asked_as: str | None = None, **pause: Any) -> Filed:
        if draft.response_schema is not None:
            check_schema(draft.response_schema, "response_schema")
        request_id = uuid4()
        shown = mask_credentials({"title": draft.title, "prompt": draft.prompt})
        masked = list(differences(draft.prompt, shown["prompt"]))
        question = Question.of(
            draft.model_copy(update=shown),
            masked=masked,
            fingerprint=asked_as or fingerprint(draft.prompt),
            request_id=str(request_id),
        )
        dialect = detect(question)
        request = ReviewRequest.from_reply(
            dict(draft)
            | shown
            | {
                "id": request_id,
                "feedback_id": uuid4(),
                "url": f"http://desk.invalid/requests/{request_id}/",
                "state": RequestState.PENDING,
                "dialect": dialect.name,
                "masked": masked,
                "digest": digest_of([str(request_id), shown]),
                "created_at": datetime.now(UTC),
            }
        )
        self.requests[request_id] = Filed(request, dialect, **pause)
        return self.requests[request_id]

    def find(self, request_id: UUID) -> Filed:
        if request_id not in self.requests:
            raise NotFound(f"There is no request {request_id}.")
        return self.requests[request_id]

    def search(self, state: str | None = None, **ids: str | None) -> list[Filed]:
        return [
            filed
            for filed in list(self.requests.values())
            if state in {None, filed.request.state}
            and all(value in {None, filed.id_in_context(name)} for name, value in ids.items())
        ]

    def decide(self, filed: Filed, ballot: Ballot) -> None:
        actions = filed.dialect.read(ballot)
        self.close(filed, outcome_of(actions), actions)

    def cancel(self, filed: Filed, reason: str) -> None:
        with self.changed:
            self.close(filed, RequestState.CANCELLED)
            filed.request.reason = reason

    def close(
        self, filed: Filed, state: RequestState, actions: Sequence[ActionDecision] = ()
    ) -> None:
        request = filed.request
        with self.changed:
            if not filed.is_pending:
                raise AlreadyClosed(
                    f"This request was already {request.state}.", state=request.state
                )
            request.state, request.closed_at, filed.actions = state, datetime.now(UTC), actions
            if actions and (answer := filed.dialect.answer(actions)):
                request.has_answer, request.answer = True, answer.value
                request.refills = list(answer.refills)
                if filed.thread is not None:
                    self.await_delivery(filed)
            self.changed.notify_all()

    def await_delivery(self, filed: Filed) -> None:
        delivery_id = filed.request.delivery.id if filed.request.delivery else uuid4()
        filed.request.delivery = Delivery(id=delivery_id, state=DeliveryState.WAITING)
        self.to_deliver[delivery_id] = filed
