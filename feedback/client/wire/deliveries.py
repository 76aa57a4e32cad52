"""Taking an answer to a pause: what a resumer is given, and how it ended."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from feedback.client.wire.base import Identifier, OpenSet, Text, Wire


class DeliveryState(OpenSet):
    WAITING = "waiting"
    RUNNING = "running"
    DELIVERED = "delivered"
    STALE = "stale"
    CHANGED = "changed"
    FAILED = "failed"
    NEEDS_OPERATOR = "needs_operator"


class RunOutcome(OpenSet):
    FINISHED = "finished"
    PAUSED = "paused"
    ERROR = "error"


class ToolStatus(Wire):
    """How an approved tool call ended: `success`, `error`, `not_run`, or `handed_over`."""

    name: Identifier
    tool_call_id: Text | None = None
    status: Identifier
    detail: Text | None = None


class Delivery(Wire):
    id: UUID
    state: DeliveryState
    cause: str | None = None
    run: RunOutcome | None = None
    tools: list[ToolStatus] = []
    result: Any = None
    next_requests: list[UUID] = []
    is_flagged: bool = Field(default=False, description="It needs a person's attention.")
    override: str | None = Field(
        default=None, description="Names the risk that delivering it anyway would accept."
    )
    dismissed: bool = False
    finished_at: datetime | None = None
    collect_by: datetime | None = Field(
        default=None, description="For a tool call: when the answer lapses, if nobody claims it."
    )


class Override(Wire):
    override: Identifier = Field(description="The delivery's `override`, as it was shown.")


class Refill(Wire):
    """A masked value, to be copied from a place in the live pause to a place in the answer."""

    source: list[str | int]
    target: list[str | int]


class Assignment(Wire):
    """All that a resumer needs to deliver one answer."""

    id: UUID
    request_id: UUID
    interrupt_id: str
    checkpoint_id: str | None = None
    fingerprint: str
    version: str | None = None
    dialect: str
    answer: Any
    refills: list[Refill] = []
    actions: list[dict[str, Any]] = Field(default=[], description="The verdicts behind `answer`.")
    attempted: bool = Field(default=False, description="An earlier try may have reached the graph.")
    overridden: str | None = Field(
        default=None, description="The `override` of an earlier try, which a person has accepted."
    )
