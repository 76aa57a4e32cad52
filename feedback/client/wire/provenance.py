"""What langgraph-xai recorded of a run, and the last messages before a pause."""

from datetime import datetime
from typing import Any

from pydantic import ConfigDict, Field

from feedback.client.wire.attachments import MAX_ATTACHMENTS
from feedback.client.wire.base import Identifier, Json, JsonObject, Moment, OpenSet, Text, Wire

MAX_RECORD_BYTES = 32 * 1024
#: This limit applies separately to the records of what happened, and to those that tell why.
MAX_RUN_RECORDS = 2000
MAX_MESSAGES = 20
#: How many messages go with a pause by default.
LAST_MESSAGES = 6
MAX_TOOL_CALLS = 50
MAX_MESSAGE_BYTES = 8 * 1024


class RecordKind(OpenSet):
    EXECUTION = "execution"
    DECISION = "decision"
    EVIDENCE = "evidence"
    NODE = "node"
    TOOL = "tool"
    RETRIEVAL = "retrieval"
    INTERACTION = "interaction"
    EXCEPTION = "exception"
    CHECKPOINT = "checkpoint"
    MEMORY = "memory"
    LINK = "link"
    STATE = "state"
    #: The client's own kind: a step of the recording failed, so other records may be missing.
    GAP = "gap"


#: These are counted separately, so that a long run's steps cannot crowd out its reasons.
REASON_KINDS = frozenset({RecordKind.DECISION, RecordKind.EVIDENCE, RecordKind.GAP})


class RunStatus(OpenSet):
    RUNNING = "running"
    COMPLETED = "completed"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    CANCELLED = "cancelled"


class ProvenanceRecord(Wire):
    kind: RecordKind
    body: JsonObject = Field(description="The record's JSON, as langgraph-xai writes it.")


class _Part(Wire):
    """What the desk reads of a body. The rest is the library's, and is kept unread."""

    model_config = ConfigDict(extra="ignore")


class RunContext(_Part):
    run_id: Identifier
    graph_id: Identifier | None = None
    thread_id: Identifier | None = None


class RecordHead(_Part):
    id: Identifier
    timestamp: Moment
    context: RunContext


class ExecutionHead(RecordHead):
    status: RunStatus
    started_at: Moment
    ended_at: Moment | None = None
    continuation_of: Identifier | None = None


class ProvenanceBatch(Wire):
    records: list[Any] = Field(description="Each is `{kind, body}`, and is checked by itself.")


class Refusal(Wire):
    index: int
    error: dict[str, Any]


class ProvenanceReply(Wire):
    refused: list[Refusal] = Field(default=[], description="All other records are accepted.")


class ProvenanceRun(Wire):
    run_id: str
    graph_id: str | None = None
    thread_id: str | None = None
    status: RunStatus
    started_at: datetime
    ended_at: datetime | None = None
    continuation_of: str | None = None
    continued_by: list[str] = []
    is_cut: bool = Field(default=False, description="It had more records than the desk keeps.")
    records: list[ProvenanceRecord] = Field(description="Oldest first.")


class ToolCall(Wire):
    name: Identifier
    args: Json = None
    id: Identifier | None = None


class Message(Wire):
    """One turn of the conversation that led to a request."""

    role: Identifier = Field(examples=["user", "assistant", "tool"])
    text: Text = ""
    tool_calls: list[ToolCall] = Field(default=[], max_length=MAX_TOOL_CALLS)
    name: Identifier | None = Field(default=None, description="In a tool's result, the tool.")
    tool_call_id: Identifier | None = None
    is_error: bool = False
    files: list[Identifier] = Field(
        default=[], max_length=MAX_ATTACHMENTS, description="The names of the files in it."
    )
