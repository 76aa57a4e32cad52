"""What the desk and `FakeDesk` both decide about a tool call: its identity, and how it ends."""

from collections.abc import Callable
from typing import Any

from feedback.client.argument_digests import digest_arguments
from feedback.client.dialects import DeskApproval, Dialect, Question
from feedback.client.dialects.approval import with_files_attached
from feedback.client.dialects.schemas import check_schema
from feedback.client.dialects.shapes import response_schema_with
from feedback.client.documents import digest_of, fingerprint, plain_text, value_at
from feedback.client.errors import Conflict, Invalid
from feedback.client.masks import MASK
from feedback.client.wire.calls import (
    LONGEST_DETAIL,
    CallClaim,
    CallDraft,
    CallRefusal,
    CallReport,
    CallStatus,
    cut_result,
)
from feedback.client.wire.deliveries import ToolStatus
from feedback.client.wire.threads import Lease, Outcome

UNFINISHED = frozenset({CallStatus.PENDING, CallStatus.READY, CallStatus.RUNNING})
HOLDER_IN_USE = "has claimed another call; make a new one for each attempt"

LAPSED = Outcome(state="stale", cause="Nobody collected the answer in time.")
WITHDRAWN = Outcome(state="stale", cause="Its caller stopped waiting before it used the answer.")
SILENT = Outcome(
    state="needs_operator",
    cause="The outcome is unknown: the caller collected the approval, and then went silent.",
)
TOLD = Outcome(state="delivered")
MAY_HAVE_RUN = (
    "The same call was approved before, and nobody knows whether it ran. Check that first, or it "
    "may run twice. Until that request is dismissed, nothing approves this call but a person: {url}"
)
_REFUSALS = {
    "rejected": "The call was rejected.",
    "cancelled": "The request was cancelled.",
    "erased": "The request was erased.",
}


def checked_call(draft: CallDraft) -> CallDraft:
    """Raise `Invalid` unless the draft is a tool call. Its schema is put where edits look."""
    if not DeskApproval.matches(Question(draft.prompt)) or not draft.prompt["action"].strip():
        raise Invalid.field("prompt", 'must be {"type": "desk_approval", "action", "args"}')
    if not (draft.execution_context and draft.execution_context.graph_id):
        raise Invalid.field("execution_context.graph_id", "is required: it names the guard")
    for name in ("response_schema", "options", "answers"):
        if getattr(draft, name) is not None:
            raise Invalid.field(name, "does not go with a call; give `args_schema`")
    if draft.key and draft.idempotency_key:
        raise Invalid.field("idempotency_key", "does not go with `key`")
    if draft.masked and not draft.fingerprint:
        raise Invalid.field("fingerprint", "is required with `masked`")
    for index, path in enumerate(draft.masked):
        if not _holds_a_mask(draft.prompt["args"], path):
            raise Invalid.field(f"masked.{index}", f"must lead to text that holds {MASK}")
    schema = _schema_for_edits(draft.args_schema)
    return with_files_attached(draft.model_copy(update={"response_schema": schema}))


def _holds_a_mask(args: dict[str, Any], path: list[str | int]) -> bool:
    try:
        value = value_at(args, path)
    except LookupError:
        return False
    return isinstance(value, str) and MASK in value


def _schema_for_edits(args_schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """A faulty schema is left out. Its tool is often someone else's, and must still be usable."""
    if not args_schema:
        return None
    try:
        schema = response_schema_with({("args",): args_schema})
        check_schema(schema, "args_schema")
    except (Invalid, AttributeError):  # Its definitions may not even be an object.
        return None
    return schema


def fingerprint_of(draft: CallDraft) -> str:
    """Covers the tool and its exact arguments, the masked ones too."""
    return fingerprint([draft.prompt["action"], draft.prompt["args"], draft.fingerprint])


def key_of(draft: CallDraft, agent: str) -> str | None:
    """The caller's key, bound to all that an approval is given for."""
    if draft.key is None or (context := draft.execution_context) is None:
        return None
    session = True if draft.key_spans_sessions else context.thread_id
    place = [agent, context.graph_id, session, draft.queue]
    people = [draft.requested_by, draft.subject_id]
    return digest_of([draft.key, fingerprint_of(draft), place, people])


def claim_of(form: Dialect, answer: dict[str, Any], lease: Lease) -> CallClaim:
    ((item, args),) = form.approved_by(answer)
    return CallClaim(
        args=args,
        masked=[[*path] for path in form.masked_in(item)],
        edited="args" in answer,
        comment=answer.get("comment"),
        lease=lease,
    )


def digested_arguments(claim: CallClaim) -> dict[str, Any]:
    """What a receipt says of the approved arguments."""
    digest, big_integers = digest_arguments(claim.args, claim.masked)
    return {"args_sha256": digest, "masked": claim.masked, "big_integers": big_integers}


def refusal_of(state: str, said: str | None, cause: str | None) -> CallRefusal:
    """Why a call must not run. `cause` is its delivery's, which tells why an approval ended."""
    if state == "approved":
        reason = "lapsed" if cause == LAPSED.cause else "withdrawn"
        return CallRefusal(reason=reason, message=f"The approval is no longer good. {cause}")
    if said == state:  # The API shows a cancellation's cause where it has no reason.
        said = None
    return CallRefusal(reason=str(state), message=said or _REFUSALS.get(state, f"It was {state}."))


def shown_report(report: CallReport, redact: Callable[[Any], Any]) -> CallReport:
    """The report as it may be stored: redacted, and then cut to size."""
    shown = redact({"result": report.result, "detail": report.detail})
    detail = shown.get("detail") and plain_text(shown["detail"], longest=LONGEST_DETAIL)
    return report.model_copy(update={"result": cut_result(shown.get("result")), "detail": detail})


def is_news(report: CallReport, state: str, tool_statuses: list[str]) -> bool:
    """False for a repeat. Raises `Conflict` if the report contradicts what is known for certain."""
    ended = {"needs_operator": "unknown", "stale": "not_run"}
    known = ended.get(state) or next(iter(tool_statuses), None)
    is_open = known in {None, "unknown"} or (known == "handed_over" and report.status != "released")
    if known != report.status and not is_open:
        raise Conflict(f"This call has already been reported as `{known}`.")
    return known != report.status


def outcome_of_report(report: CallReport, tool: str, tool_call_id: str | None) -> Outcome:
    if report.status == "unknown":
        why = report.detail or "The tool was started, and was not seen to end."
        return Outcome(state="needs_operator", cause=f"The outcome is unknown. {why}")
    ended = {"name": tool, "tool_call_id": tool_call_id, "status": report.status}
    tools = [ToolStatus.from_reply(ended | {"detail": report.detail})]
    return Outcome.from_reply({"state": "delivered", "tools": tools, "result": report.result})
