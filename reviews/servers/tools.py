"""How the tool calls that the middleware asked about ended, read from the conversation."""

from collections.abc import Iterator, Sequence
from typing import Any

from feedback.client.dialects import Dialect, Item
from feedback.client.dialects.middleware import BatchedToolApproval, ToolApproval
from feedback.client.documents import plain_text, same
from feedback.client.wire.deliveries import ToolStatus
from feedback.client.wire.requests import Verdict
from feedback.log.redaction import redact
from reviews.servers.replies import State

_LONGEST_DETAIL = 2000


def gates_tools(form: Dialect) -> bool:
    return isinstance(form, ToolApproval | BatchedToolApproval)


def endings(
    items: Sequence[Item], actions: Sequence[dict[str, Any]], paused: State, now: State
) -> Iterator[tuple[Verdict, ToolStatus]]:
    """Each call's verdict, and its status. One made within a subgraph is `unknown`."""
    turns = [message for message in _messages(paused) if message.get("type") == "ai"]
    calls = list(turns[-1].get("tool_calls") or ()) if turns else []
    replies = {m.get("tool_call_id"): m for m in _messages(now) if m.get("type") == "tool"}
    for item, action in zip(items, actions, strict=True):
        call_id = item.tool_call_id or _take_id(item, calls)
        status = ToolStatus(name=str(item.name), tool_call_id=call_id, status="unknown")
        if reply := replies.get(call_id):
            status.status = "error" if reply.get("status") == "error" else "success"
            if status.status == "error":
                status.detail = plain_text(str(reply.get("content")), longest=_LONGEST_DETAIL)
        yield Verdict(action["decision"]), status


def _take_id(item: Item, calls: list[dict[str, Any]]) -> str | None:
    """The batched prompt leaves out the ids, but the model's last turn has them."""
    for call in calls:
        if call.get("name") == item.name and same(redact(call.get("args")), item.args):
            calls.remove(call)
            return call.get("id")
    return None


def _messages(state: State) -> list[dict[str, Any]]:
    messages = state.values.get("messages") if isinstance(state.values, dict) else None
    return [m for m in messages if isinstance(m, dict)] if isinstance(messages, list) else []
