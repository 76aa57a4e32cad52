"""Tool calls: filing one, claiming its approval, and reporting how it went."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field

from feedback.client.documents import compact, plain_text
from feedback.client.wire.base import Identifier, Json, JsonObject, OpenSet, Seconds, Text, Wire
from feedback.client.wire.requests import RequestDraft, ReviewRequest
from feedback.client.wire.threads import Lease

DEFAULT_COLLECT_WITHIN = 3600.0
LONGEST_RESULT = 20_000
LONGEST_DETAIL = 2000

Holder = Annotated[
    Identifier,
    Field(description="A random name for one attempt at one call. Never use it for another."),
]
#: `unknown` is for a tool that was started and not seen to end. `handed_over` is for a holder that
#: cannot see the tool run. `released` gives back an approval that was not used.
CallEnding = Literal["success", "error", "not_run", "unknown", "handed_over", "released"]


class CallDraft(RequestDraft):
    """A request whose `prompt` is a `desk_approval`. Its `graph_id` is the guard's name."""

    args_schema: JsonObject | None = Field(default=None, description="Edits must fit it.")
    key: Identifier | None = Field(
        default=None,
        description="The same call under the same key attaches to its unfinished request.",
    )
    key_spans_sessions: bool = Field(
        default=False,
        description="Attach from another `thread_id` too, for a caller whose sessions end when "
        "it restarts.",
    )
    masked: list[list[str | int]] = Field(
        default=[], max_length=10_000, description="Places in `args` that the caller has masked."
    )
    fingerprint: Identifier | None = Field(
        default=None, description="A hash of the arguments before masking. Required with `masked`."
    )
    collect_within: Seconds = Field(
        default=DEFAULT_COLLECT_WITHIN, description="An answer lapses if unclaimed for this long."
    )
    holder: Holder | None = Field(default=None, description="Claim it too, if it is decided.")

    def as_asked(self) -> Self:
        return super().as_asked().model_copy(update={"holder": None})


class CallStatus(OpenSet):
    PENDING = "pending"
    #: It is decided, and nobody has claimed the answer.
    READY = "ready"
    #: The holder that asked has the approval. This is the only status on which a tool may run.
    CLAIMED = "claimed"
    REFUSED = "refused"
    RUNNING = "running"
    FINISHED = "finished"
    UNKNOWN = "unknown"


class CallClaim(Wire):
    """The right to run a tool once."""

    args: dict[str, Any] = Field(description="As approved, with masks in place of secrets.")
    masked: list[list[str | int]] = Field(
        default=[], description="Places in `args` to fill from the caller's own arguments."
    )
    edited: bool = False
    comment: str | None = None
    lease: Lease
    receipt: str | None = Field(
        default=None, description="A JWT that proves the approval to another service."
    )


class CallRefusal(Wire):
    reason: str = Field(
        description="`rejected`, `expired`, `cancelled`, `lapsed`, `withdrawn` or `erased`."
    )
    message: str = Field(description="The reviewer's message, or else the desk's.")


class CallReply(Wire):
    status: CallStatus
    request: ReviewRequest
    claim: CallClaim | None = None
    refusal: CallRefusal | None = None


class CallWait(Wire):
    wait: float = Field(default=0, ge=0, allow_inf_nan=False, description="Seconds; capped.")


class CallHolder(Wire):
    holder: Holder


class CallReport(CallHolder):
    status: CallEnding
    result: Json = Field(default=None, description="For the reviewer. A long one is cut.")
    detail: Text | None = Field(default=None, description="The error, or why it did not run.")


class CallWithdrawal(Wire):
    holder: Holder | None = Field(
        default=None, description="An attempt that may have got the claim, and has not used it."
    )
    reason: Text | None = None


def cut_result(result: Any) -> Any:
    """The result or, if it is long, the start of its text. Mask it first, to halve no secret."""
    text = result if isinstance(result, str) else compact(result)
    return result if len(text) <= LONGEST_RESULT else plain_text(text, longest=LONGEST_RESULT)
