"""LangChain's `HumanInTheLoopMiddleware`, in both of its modes."""

from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from feedback.client.dialects.base import Dialect, Item, Question, description_in, is_call
from feedback.client.dialects.schemas import resolve
from feedback.client.documents import Path, spellings_of
from feedback.client.wire.requests import ActionDecision, Verdict


class ToolApproval(Dialect):
    """One interrupt for each call. Only its response schema says which verdicts are allowed."""

    name = "tool_call"
    needs_schema = True

    @classmethod
    def matches(cls, question: Question) -> bool:
        return is_call(question.prompt, "name") and question.prompt.get("type") == "tool_approval"

    def _read_items(self) -> list[Item]:
        prompt, root = self.question.prompt, self.question.response_schema
        branches = _branches_by_verdict(root or {})
        call_id = prompt.get("tool_call_id")
        return [
            Item(
                allowed=_verdicts(list(branches)) if root else tuple(Verdict),
                name=prompt["name"],
                args=prompt["args"],
                args_path=("args",),
                args_schema=_args_schema(root or {}, branches.get("edit", {})),
                description=_own_description(prompt),
                tool_call_id=call_id if isinstance(call_id, str) else None,
            )
        ]

    def _build(self, actions: Sequence[ActionDecision]) -> Any:
        (item,), (action,) = self.items, actions
        return _decision(item, action, "edited_action")

    def _approves(self, answer: Any, index: int) -> bool:
        return answer["type"] in {"approve", "edit"}

    def _args_path_in_answer(self, index: int) -> Path:
        return ("edited_action", "args")


class BatchedToolApproval(Dialect):
    """One interrupt for all the gated calls of a model's turn, answered by position."""

    name = "tool_calls"
    names_tools = True

    @staticmethod
    def _key(name: str) -> str:
        """How this dialect spells a key of the prompt or the answer."""
        return name

    @classmethod
    def matches(cls, question: Question) -> bool:
        prompt = question.prompt if isinstance(question.prompt, dict) else {}
        if not isinstance(prompt.get(cls._key("review_configs")), list):
            return False
        calls = prompt.get(cls._key("action_requests"))
        return isinstance(calls, list) and bool(calls) and all(is_call(c, "name") for c in calls)

    def _read_items(self) -> list[Item]:
        prompt, key = self.question.prompt, self._key
        configs = {
            config[key("action_name")]: config
            for config in reversed(prompt[key("review_configs")])
            if isinstance(config, dict) and isinstance(config.get(key("action_name")), str)
        }
        items = []
        for index, call in enumerate(prompt[key("action_requests")]):
            config = configs.get(call["name"], {})
            schema = config.get(key("args_schema"))
            items.append(
                Item(
                    allowed=_verdicts(config.get(key("allowed_decisions"))),
                    name=call["name"],
                    args=call["args"],
                    args_path=(key("action_requests"), index, "args"),
                    args_schema=schema if isinstance(schema, dict) else None,
                    description=_own_description(call),
                )
            )
        return items

    def _build(self, actions: Sequence[ActionDecision]) -> Any:
        decided, edit_key = zip(self.items, actions, strict=True), self._key("edited_action")
        return {"decisions": [_decision(item, action, edit_key) for item, action in decided]}

    def _approves(self, answer: Any, index: int) -> bool:
        return answer["decisions"][index]["type"] in {"approve", "edit"}

    def _args_path_in_answer(self, index: int) -> Path:
        return ("decisions", index, self._key("edited_action"), "args")


class CamelCaseToolApproval(BatchedToolApproval):
    """The batch as LangChain.js spells it. Its per-call mode is spelt as in Python."""

    name = "tool_calls_js"

    @staticmethod
    def _key(name: str) -> str:
        return to_camel(name)


def _decision(item: Item, action: ActionDecision, edit_key: str) -> dict[str, Any]:
    match action.decision:
        case Verdict.EDIT:
            return {"type": "edit", edit_key: {"name": item.name, "args": action.value}}
        case Verdict.RESPOND:
            return {"type": "respond", "message": action.value}
        case Verdict.REJECT if action.comment:
            return {"type": "reject", "message": action.comment}
    # Without a message, the middleware tells the model not to try the call again.
    return {"type": str(action.decision)}


def _verdicts(names: Any) -> tuple[Verdict, ...]:
    return tuple(verdict for verdict in Verdict if isinstance(names, list) and verdict in names)


def _own_description(call: dict[str, Any]) -> str:
    """The description, less the copy of the call that the middleware appends by default."""
    description = description_in(call)
    for args in spellings_of(call["args"]) if description else ():
        description = description.removesuffix(f"\n\nTool: {call['name']}\nArgs: {args}")
    return description


def _property(root: dict[str, Any], schema: dict[str, Any], name: str) -> dict[str, Any]:
    properties = schema.get("properties")
    return resolve(root, properties.get(name)) if isinstance(properties, dict) else {}


def _branches_by_verdict(root: dict[str, Any]) -> dict[str, dict[str, Any]]:
    union = root.get("oneOf") or root.get("anyOf")
    branches = [resolve(root, branch) for branch in (union if isinstance(union, list) else [root])]
    return {str(_property(root, branch, "type").get("const")): branch for branch in branches}


def _args_schema(root: dict[str, Any], edit: dict[str, Any]) -> dict[str, Any] | None:
    args = _property(root, _property(root, edit, "edited_action"), "args")
    return {"$defs": root.get("$defs", {}), **args} if args else None
