"""The `HumanInterrupt` shape that LangChain's Agent Inbox reads."""

from collections.abc import Sequence
from typing import Any

from feedback.client.dialects.base import Dialect, Item, Question, description_in, is_call
from feedback.client.documents import Path
from feedback.client.wire.requests import ActionDecision, Verdict

_FLAGS = {
    Verdict.APPROVE: "allow_accept",
    Verdict.EDIT: "allow_edit",
    Verdict.REJECT: "allow_ignore",
    Verdict.RESPOND: "allow_respond",
}


class AgentInbox(Dialect):
    name = "agent_inbox"

    @classmethod
    def matches(cls, question: Question) -> bool:
        entries = [entry for _, entry in _entries(question.prompt)]
        return bool(entries) and all(
            isinstance(entry, dict)
            and is_call(entry.get("action_request"), "action")
            and isinstance(entry.get("config"), dict)
            for entry in entries
        )

    def _read_items(self) -> list[Item]:
        return [
            Item(
                allowed=tuple(v for v, flag in _FLAGS.items() if entry["config"].get(flag) is True),
                name=entry["action_request"]["action"],
                args=entry["action_request"]["args"],
                args_path=(*path, "action_request", "args"),
                description=description_in(entry),
            )
            for path, entry in _entries(self.question.prompt)
        ]

    def _build(self, actions: Sequence[ActionDecision]) -> Any:
        return [_response(item, action) for item, action in zip(self.items, actions, strict=True)]

    def _approves(self, answer: Any, index: int) -> bool:
        return answer[index]["type"] in {"accept", "edit"}

    def _args_path_in_answer(self, index: int) -> Path:
        return (index, "args", "args")


def _entries(prompt: Any) -> list[tuple[Path, Any]]:
    if isinstance(prompt, list):
        return [((index,), entry) for index, entry in enumerate(prompt)]
    return [((), prompt)]


def _response(item: Item, action: ActionDecision) -> dict[str, Any]:
    match action.decision:
        case Verdict.APPROVE:
            return {"type": "accept", "args": {"action": item.name, "args": item.args}}
        case Verdict.EDIT:
            return {"type": "edit", "args": {"action": item.name, "args": action.value}}
        case Verdict.RESPOND:
            return {"type": "response", "args": action.value}
    return {"type": "ignore", "args": None}
