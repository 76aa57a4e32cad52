"""Tool calls and their results, read from a conversation."""

from collections.abc import Iterator, Sequence
from typing import Any

from feedback.client.dialects import Dialect, Item
from feedback.client.dialects.middleware import BatchedToolApproval, ToolApproval
from feedback.client.documents import plain_text, same
from feedback.client.wire.deliveries import ToolStatus
from feedback.client.wire.requests import Verdict
from feedback.extensions.redaction import redact
from reviews.delivery.langgraph_server.replies import State

_LONGEST_DETAIL = 2000


def gates_tools(form: Dialect) -> bool:
    return isinstance(form, ToolApproval | BatchedToolApproval)


class LastTurn:
    """The model's last message, and the results that follow it."""

    def __init__(self, state: State) -> None:
        messages = _messages(state)
        turns = [index for index, each in enumerate(messages) if each.get("type") == "ai"]
        self.message, *later = messages[turns[-1] :] if turns else [{}]
        self.calls: list[dict[str, Any]] = self.message.get("tool_calls") or []
        self.calls_by_id = {call.get("id"): call for call in self.calls}
        self.results = _results_in(later)

    def calls_for(self, items: Sequence[Item]) -> Iterator[dict[str, Any] | None]:
        """The batched prompt leaves out the ids, so there a call is known by its arguments."""
        left = list(self.calls)
        for item in items:
            if item.tool_call_id:
                call = self.calls_by_id.get(item.tool_call_id)
            elif call := next((call for call in left if _is_shown_as(call, item)), None):
                left.remove(call)
            yield call if call and call.get("name") == item.name else None


def _is_shown_as(call: dict[str, Any], item: Item) -> bool:
    args = call.get("args")
    return call.get("name") == item.name and any(same(a, item.args) for a in (args, redact(args)))


class Endings:
    """How the calls of a paused turn have ended since."""

    def __init__(self, paused: State, now: State) -> None:
        self._turn, self._results = LastTurn(paused), _results_in(_messages(now))

    def of(
        self, items: Sequence[Item], actions: Sequence[dict[str, Any]]
    ) -> Iterator[tuple[Verdict, ToolStatus]]:
        """Each call's verdict, and its status. One that another conversation made is `unknown`."""
        for item, action, call in zip(items, actions, self._turn.calls_for(items), strict=True):
            call_id = item.tool_call_id or (call or {}).get("id")
            status = ToolStatus(name=str(item.name), tool_call_id=call_id, status="unknown")
            if call and (result := self._results.get(call_id)):
                status.status = "error" if result.get("status") == "error" else "success"
                if status.status == "error":
                    status.detail = plain_text(str(result.get("content")), longest=_LONGEST_DETAIL)
            yield Verdict(action["decision"]), status


def _results_in(messages: Sequence[dict[str, Any]]) -> dict[Any, dict[str, Any]]:
    return {each.get("tool_call_id"): each for each in messages if each.get("type") == "tool"}


def _messages(state: State) -> list[dict[str, Any]]:
    messages = state.values.get("messages") if isinstance(state.values, dict) else None
    return [m for m in messages if isinstance(m, dict)] if isinstance(messages, list) else []
