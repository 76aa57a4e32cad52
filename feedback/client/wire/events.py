"""The feedback event."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, Field, field_validator

from feedback.client.wire.base import (
    Identifier,
    Json,
    JsonObject,
    Moment,
    OpenSet,
    PageQuery,
    Text,
    Wire,
    known,
)


class FeedbackSource(OpenSet):
    HUMAN = "human"
    AGENT = "agent"
    GENERATION = "generation"
    TOOL = "tool"
    EVALUATOR = "evaluator"
    APPLICATION = "application"
    SYSTEM = "system"
    EXTERNAL = "external"


class FeedbackCategory(OpenSet):
    APPROVAL = "approval"
    REJECTION = "rejection"
    CORRECTION = "correction"
    RATING = "rating"
    COMMENT = "comment"
    INTERRUPTION = "interruption"
    CANCELLATION = "cancellation"
    FAILURE = "failure"
    TIMEOUT = "timeout"
    VALIDATION = "validation"
    QUALITY = "quality"
    UNCERTAINTY = "uncertainty"
    REQUEST_FOR_HUMAN = "request_for_human"
    PARTIAL_RESULT = "partial_result"
    COMPLETION = "completion"


class FeedbackTargetType(OpenSet):
    APPLICATION = "application"
    AGENT = "agent"
    GRAPH = "graph"
    THREAD = "thread"
    RUN = "run"
    CHECKPOINT = "checkpoint"
    NODE = "node"
    TASK = "task"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    GENERATION = "generation"
    MESSAGE = "message"
    STATE = "state"


class FeedbackStatus(OpenSet):
    RECEIVED = "received"
    ACKNOWLEDGED = "acknowledged"
    HANDLED = "handled"
    RESOLVED = "resolved"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


#: The last part of the route that moves an event to each status.
MOVE_VERBS = {
    FeedbackStatus.ACKNOWLEDGED: "acknowledge",
    FeedbackStatus.HANDLED: "handle",
    FeedbackStatus.RESOLVED: "resolve",
    FeedbackStatus.REJECTED: "reject",
    FeedbackStatus.CANCELLED: "cancel",
    FeedbackStatus.EXPIRED: "expire",
}


class FeedbackTarget(Wire):
    type: FeedbackTargetType
    id: Identifier
    metadata: JsonObject = {}


class ExecutionIds(Wire):
    application_id: Identifier | None = None
    tenant_id: Identifier | None = None
    graph_id: Identifier | None = None
    thread_id: Identifier | None = None
    run_id: Identifier | None = None
    checkpoint_id: Identifier | None = None
    node_id: Identifier | None = None
    task_id: Identifier | None = None
    message_id: Identifier | None = None
    tool_call_id: Identifier | None = None
    generation_id: Identifier | None = None
    interrupt_id: Identifier | None = None


class ExecutionContext(ExecutionIds):
    """Where in an agent's work something happened."""

    metadata: JsonObject = {}


class FeedbackProvenanceReference(Wire):
    """Points at what langgraph-xai recorded of the run."""

    run_id: Identifier | None = None
    execution_id: Identifier | None = None
    node_execution_id: Identifier | None = None
    tool_execution_id: Identifier | None = None
    decision_id: Identifier | None = None
    evidence_ids: list[Identifier] = []
    summary: Text | None = None


class FeedbackSubmission(Wire):
    source: FeedbackSource
    category: FeedbackCategory
    target: FeedbackTarget
    payload: JsonObject = {}
    metadata: JsonObject = {}
    feedback_type: Identifier | None = None
    idempotency_key: Identifier | None = None
    occurred_at: Moment | None = None
    subject_id: Identifier | None = None
    execution_context: ExecutionContext | None = None
    correlation_id: Identifier | None = None
    provenance: FeedbackProvenanceReference | None = None


class FeedbackEvent(FeedbackSubmission):
    feedback_id: UUID
    correlation_id: Identifier
    status: FeedbackStatus
    resolution: Any = None
    created_at: datetime
    updated_at: datetime
    erased_at: datetime | None = None

    @classmethod
    def from_reply(cls, data: Any) -> Self:
        """In the client, the resolution also reads as `metadata["resolution"]`."""
        event = super().from_reply(data)
        if event.resolution is not None:
            event.metadata = event.metadata | {"resolution": event.resolution}
        return event


def _check_resolution(resolution: Any) -> Any:
    if not isinstance(resolution, dict | str | None):
        raise ValueError("must be an object or a string")
    return resolution


class Move(Wire):
    """What may go with a change of status."""

    resolution: Annotated[Json, AfterValidator(_check_resolution)] = Field(
        default=None, json_schema_extra={"type": ["object", "string", "null"]}
    )
    reason: Text | None = None


class FeedbackQuery(ExecutionIds, PageQuery):
    source: Identifier | None = None
    category: Identifier | None = None
    target_type: Identifier | None = None
    target_id: Identifier | None = None
    feedback_type: Identifier | None = None
    idempotency_key: Identifier | None = None
    subject_id: Identifier | None = None
    correlation_id: Identifier | None = None
    status: list[Annotated[FeedbackStatus, AfterValidator(known)]] = []
    created_after: Moment | None = None
    created_before: Moment | None = None
    occurred_after: Moment | None = None
    occurred_before: Moment | None = None
    text: Identifier | None = Field(
        default=None,
        description="Found in the payload or the resolution, whatever its case and accents.",
    )
    order: Literal["newest", "oldest"] = "newest"

    @field_validator("status", mode="before")
    @classmethod
    def _accept_one_status(cls, status: Any) -> Any:
        return [status] if isinstance(status, str) else status


class Batch(Wire):
    items: list[Any] = Field(description="Each as for `POST /feedback`, and checked by itself.")


class BatchOutcome(Wire):
    feedback_id: UUID | None = None
    error: dict[str, Any] | None = None


class BatchReply(Wire):
    items: list[BatchOutcome]
