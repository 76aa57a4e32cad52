"""What a model is told about its gated call, and what a reviewer is told about the result."""

from typing import Any

from mcp_types import (
    CONNECTION_CLOSED,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    PARSE_ERROR,
    REQUEST_TIMEOUT,
)

from feedback.client.call_claims import ClaimedCall
from feedback.client.documents import compact
from feedback.client.errors import AlreadyRun, DeskError, OutcomeUnknown, Rejected, Unavailable
from feedback.client.mcp.messages import Caller, Message, error, object_at, text_block, with_meta
from feedback.client.tool_calls import ToolCall
from feedback.client.wire.calls import CallEnding, CallStatus

#: The keys in `_meta` by which a program can read what the text tells a model.
STATUS_KEY = "feedback-desk/call"
RECEIPT_KEY = "feedback-desk/receipt"

#: The transport gives these codes when a reply was lost or was not MCP, so the tool may have run.
_NO_REPLY = {CONNECTION_CLOSED, REQUEST_TIMEOUT, PARSE_ERROR, INVALID_REQUEST}
_HTTP_ERROR = "Server returned an error response"


def without_a_result(caller: Caller, status: str, text: str, request: Any = None) -> Message:
    """It is always an error, so that nothing takes it for the tool's own result."""
    facts = {"status": status} | ({"url": request.url} if request else {})
    if caller.params.get("task") is not None:  # This client can read only a task or an error.
        return {"error": error(INTERNAL_ERROR, text)["error"] | {"data": {STATUS_KEY: facts}}}
    return {"result": with_meta(caller.tool_reply(text)["result"], {STATUS_KEY: facts})}


def pending(caller: Caller, call: ToolCall | None) -> Message:
    tool, request = caller.params["name"], call.request if call else None
    again = f"call {tool} again with exactly the same arguments"
    if call is None or request is None:
        slow = "The desk has yet to take its request" if call else "The server is slow to answer"
        text = f"PENDING: {tool} needs approval, and has not run. {slow}. To keep waiting, {again}."
        return without_a_result(caller, "pending", text)
    if call.status is CallStatus.RUNNING:
        text = (
            f"PENDING: this call of {tool} was approved, and an earlier attempt has started it. "
            f"It was not started again. To learn how it ended, {again}. See {request.url}"
        )
        return without_a_result(caller, "running", text, request)
    text = (
        f"PENDING: {tool} has not run. It is waiting for a person's approval at {request.url}\n"
        f"To keep waiting, {again}. That continues this request, and runs the tool once if it is "
        "approved. Nothing runs unless you call again, and other arguments start a new request. "
        "You can do other work first, or tell the user that approval is needed."
    )
    return without_a_result(caller, "pending", "\n".join([text, *request.warnings]), request)


def refused(caller: Caller, failure: DeskError) -> Message:
    tool = caller.params["name"]
    if isinstance(failure, Rejected):
        text = f"NOT RUN: {tool} was not approved ({failure.reason}). {failure.detail}"
        if failure.reason == "rejected":
            text = (
                f"REJECTED: {tool} did not run. The reviewer's message: {failure.detail}\n"
                "Do not repeat this call, or try to get the same effect in another way."
            )
        return without_a_result(caller, failure.reason, text, failure.request)
    if isinstance(failure, AlreadyRun):
        text = _used_by_another(tool, failure.request)
        return without_a_result(caller, "already_run", text, failure.request)
    if isinstance(failure, OutcomeUnknown):
        return without_a_result(caller, "unknown", f"UNKNOWN: {failure.detail}", failure.request)
    cure = "Try again later." if isinstance(failure, Unavailable) else "Tell the user."
    text = f"NOT RUN: {tool} needs approval, which could not be asked for. {failure.detail} {cure}"
    return without_a_result(caller, "not_run", text)


def _used_by_another(tool: str, request: Any) -> str:
    lines = [f"ALREADY RUN: another caller used this call's approval, so {tool} was not run again."]
    if "args" in request.answer:
        lines.append(_edit_note(tool, request.answer["args"]))
    for each in request.delivery.tools:
        lines.append(f"It ended as: {each.status}. {each.detail or ''}".strip())
    if request.delivery.result is not None:
        lines.append(f"Its result: {compact(request.delivery.result)}")
    return "\n".join(lines)


def _edit_note(tool: str, shown_args: Message) -> str:
    return (
        f"EDITED: a reviewer changed the arguments. {tool} was called with these instead of "
        f"yours: {compact(shown_args)}"
    )


def shared(caller: Caller, reply: Message) -> Message:
    """The reply to a call, for another caller that made the same call."""
    said = "This call was already under way, so it ran only once."
    if "content" not in object_at(reply, "result") or caller.params.get("task") is not None:
        failure = object_at(reply, "error").get("message", "Its result goes to the first caller.")
        return without_a_result(caller, "already_run", f"ALREADY RUN: {said} {failure}")
    return caller.result(_with_text(reply["result"], after=f"{said} That was its result."))


def with_review(reply: Message, tool: str, claimed: ClaimedCall) -> Message:
    """Add the reviewer's edit and comment. `structuredContent` must stay as its schema has it."""
    edit = _edit_note(tool, claimed.shown_args) if claimed.edited else None
    comment = claimed.comment and f"The reviewer's comment: {claimed.comment}"
    if not (edit or comment):
        return reply
    if "error" in reply:
        said = "\n".join(filter(None, [object_at(reply, "error").get("message"), edit, comment]))
        return reply | {"error": object_at(reply, "error") | {"message": said}}
    facts: Message = {"status": "edited" if edit else "approved", "url": claimed.request.url}
    facts |= {"arguments": claimed.shown_args} if edit else {}
    result = _with_text(object_at(reply, "result"), before=edit, after=comment)
    return reply | {"result": with_meta(result, {STATUS_KEY: facts})}


def _with_text(result: Message, *, before: str | None = None, after: str | None = None) -> Message:
    first, last = ([text_block(text)] if text else [] for text in (before, after))
    return result | {"content": [*first, *_blocks_of(result), *last]}


def _blocks_of(result: Message) -> list[Any]:
    return content if isinstance(content := result.get("content"), list) else []


def ending_of(reply: Message) -> tuple[CallEnding, Any, str | None]:
    """The status, the result and the detail to report for the server's last reply."""
    if "error" in reply:
        code, text = (object_at(reply, "error").get(name) for name in ("code", "message"))
        if code in _NO_REPLY or text == _HTTP_ERROR:
            return "unknown", None, f"The call was sent, and no result came back. {text}"
        return "error", None, f"{text} (error {code})"
    result = object_at(reply, "result")
    text = "\n".join(_as_text(object_at(block)) for block in _blocks_of(result))
    if result.get("isError"):
        return "error", None, text or "The tool gave an error, with no message."
    return "success", text or result.get("structuredContent"), None


def _as_text(block: Message) -> str:
    """An image or a file is only named, since its base64 would tell a reviewer nothing."""
    inner = object_at(block, "resource") or block
    if isinstance(text := inner.get("text"), str):
        return text
    return f"[{block.get('type')}: {inner.get('uri') or inner.get('mimeType')}]"
