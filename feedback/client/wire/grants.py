"""Grants, with which a reviewer approves a tool call and allows the like of it for a while."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from feedback.client.wire.base import Identifier, Json, PageQuery, Seconds, Wire

MAX_GRANT_CONDITIONS = 40
MAX_GRANT_CALLS = 1_000_000
#: The operator that frees an argument altogether.
ANY_VALUE = "any"


class GrantCondition(Wire):
    """Frees one argument, which then need not be as it was approved."""

    path: Identifier = Field(description="Such as `args.amount`.")
    operator: Identifier = Field(description="`any`, or one of the operators of rules.")
    value: Json = Field(default=None, description="Left out with `any`.")


class GrantDraft(Wire):
    """What an approval also allows. With no conditions, only the very same arguments."""

    call: int | None = Field(
        default=None, strict=True, ge=0, description="Which of several calls, counted from 0."
    )
    conditions: list[GrantCondition] = Field(default=[], max_length=MAX_GRANT_CONDITIONS)
    expires_in: Seconds | None = Field(
        default=None, description="At most the queue's `longest_grant`, which is the default."
    )
    max_calls: int | None = Field(default=None, strict=True, ge=1, le=MAX_GRANT_CALLS)


class Grant(Wire):
    id: UUID
    request_id: UUID = Field(description="The request with whose approval it was given.")
    summary: str = Field(description="What it allows, in one sentence.")
    giver: str
    giver_name: str
    queue: str
    agent: str
    graph_id: str | None
    thread_id: str
    tool: str
    args: dict[str, Any]
    conditions: list[GrantCondition]
    max_calls: int | None
    used_calls: int
    created_at: datetime
    expires_at: datetime
    state: str = Field(description="`live`, or else why it approves nothing more.")


class GrantQuery(PageQuery):
    include_ended: bool = False
    request_id: UUID | None = Field(default=None, description="Given with this request.")
    thread_id: Identifier | None = None
