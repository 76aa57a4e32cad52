"""A graph's tools: watching their calls in a resumed run, and finding their schemas.

No call that was refused may start. The middleware decides on resume whether a call is gated. After
a deploy that no longer gates the call, the rejection is never read, and the tool would run if
`ToolWatch` did not stop it.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, StateSnapshot

from feedback.client.dialects import Question, detect
from feedback.client.dialects.middleware import BatchedToolApproval, ToolApproval
from feedback.client.documents import plain_text, same, to_json
from feedback.client.errors import describe_error
from feedback.client.langgraph.answers import PendingAnswer
from feedback.client.langgraph.checkpointers import Graph
from feedback.client.langgraph.driver import substates
from feedback.client.wire.deliveries import ToolStatus

logger = logging.getLogger(__name__)

_LONGEST_DETAIL = 2000
_HIDDEN_FROM_CALLBACKS = ("callbacks", "run_manager")


class ToolRefused(RuntimeError):
    pass


@dataclass
class _ToolCall:
    name: str
    id: str | None
    asked: dict[str, Any]
    #: The arguments that the call may run with. None unless the call was approved.
    approved: dict[str, Any] | None
    #: The answer that decided on the call.
    answer: PendingAnswer | None = None
    status: str | None = None
    detail: str | None = None

    def may_start_with(self, args: Any) -> bool:
        if self.approved is None or not _fits(args, self.approved):
            return False
        # An edit to an argument that callbacks are not shown has taken effect only if the answer
        # was read.
        hidden = ((self.asked.get(n), self.approved.get(n)) for n in _HIDDEN_FROM_CALLBACKS)
        return bool(self.answer and self.answer.is_read) or all(same(*pair) for pair in hidden)


class ToolWatch(BaseCallbackHandler):
    raise_error = True
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = True

    def __init__(self, paused: StateSnapshot, answers: Sequence[PendingAnswer]) -> None:
        self.refusal: str | None = None
        self._answers = {str(each.delivery.request_id): each for each in answers}
        self._lock = threading.Lock()
        self._started: dict[UUID, _ToolCall] = {}
        self._calls = [call for answer in answers for call in _gated_calls(answer)]
        self._find_ids(paused)

    def raise_any_refusal(self) -> None:
        if self.refusal:
            raise ToolRefused(self.refusal)

    def _find_ids(self, paused: StateSnapshot) -> None:
        """The batched prompt leaves out the ids, but the model's last turn has them."""
        for messages in _conversations(paused):
            turn = next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)
            for made in turn.tool_calls if turn else ():
                if all(call.id != made["id"] for call in self._calls):
                    self._identify(made["name"], to_json(made["args"]), made["id"])

    def _identify(self, name: str, args: Any, call_id: str | None) -> _ToolCall | None:
        """Give the id to the first call that has these arguments and no id yet."""
        for call in self._calls:
            known_as = filter(lambda known: known is not None, (call.approved, call.asked))
            if call.id is None and call.name == name and any(_fits(args, k) for k in known_as):
                call.id = call_id
                return call
        return None

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        inputs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        name, call_id, args = serialized["name"], kwargs.get("tool_call_id"), to_json(inputs or {})
        with self._lock:
            by_id = (
                c for c in self._calls if c.id is not None and (c.id, c.name) == (call_id, name)
            )
            call = next(by_id, None) or self._identify(name, args, call_id)
            self._started[run_id] = call or _ToolCall(name, call_id, args, approved=None)
        if call is not None and not call.may_start_with(args):
            self.refusal = (
                f"The graph tried to run `{name}` without approval for those arguments, and was "
                "stopped. It no longer asks as it did when it paused."
            )
            raise ToolRefused(self.refusal)

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._started.get(run_id):
            call.status, call.detail = _ending(output, call.id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._started.get(run_id):
            paused = isinstance(error, GraphBubbleUp)
            call.status, call.detail = (
                ("paused", None) if paused else ("error", describe_error(error))
            )

    def approved_within(self, run_id: UUID | None, request_id: str) -> None:
        """Track a running tool that `ask_approval` has approved, so that its ending is reported."""
        with self._lock:
            call = self._started.get(run_id) if run_id else None
            if call and request_id in self._answers and call.answer is None:
                call.approved, call.answer = call.asked, self._answers[request_id]
                self._calls.append(call)

    def statuses(self, state: StateSnapshot) -> dict[str, list[ToolStatus]]:
        """How the approved calls ended, by interrupt id. The state has earlier tries' calls."""
        messages = (message for conversation in _conversations(state) for message in conversation)
        replies = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
        found = defaultdict(list)
        for call in self._calls:
            if call.approved is None or call.answer is None:
                continue
            # A call that an earlier try ran in a nested agent has left no trace here.
            otherwise = "unknown" if call.answer.delivery.attempted else "not_run"
            status, detail = call.status or otherwise, call.detail
            if call.id in replies and call.status != "success":
                status, detail = _ending(replies[str(call.id)], call.id)
            found[call.answer.delivery.interrupt_id].append(
                ToolStatus(name=call.name, tool_call_id=call.id, status=status, detail=detail)
            )
        return found


def note_approval(request_id: str) -> None:
    """Tell the watch, if this run has one, that the calling tool has been approved."""
    manager = get_config().get("callbacks")
    if isinstance(manager, BaseCallbackManager):
        for handler in manager.handlers:
            if isinstance(handler, ToolWatch):
                handler.approved_within(manager.parent_run_id, request_id)


def tools_called_by(input: Any) -> list[str] | None:
    """The tools that a `ToolNode` would run for this input. None if it holds no tool calls."""
    if isinstance(input, Mapping):
        input = [input["tool_call"]] if "tool_call" in input else input.get("messages")
    if not isinstance(input, list):
        return None
    turn = next((each for each in reversed(input) if isinstance(each, AIMessage)), None)
    calls = [each for each in (turn.tool_calls if turn else input) if isinstance(each, Mapping)]
    return (
        sorted({str(call["name"]) for call in calls if "name" in call and "args" in call}) or None
    )


def asks_about_tool_calls(interrupt: Interrupt | None) -> bool:
    dialect = interrupt and detect(Question(to_json(interrupt.value)))
    return isinstance(dialect, ToolApproval | BatchedToolApproval)


def _gated_calls(answer: PendingAnswer) -> Iterator[_ToolCall]:
    dialect = answer.asked and detect(Question(to_json(answer.asked.value)))
    if not isinstance(dialect, ToolApproval | BatchedToolApproval):
        return
    given = to_json(answer.value)
    decisions = given.get("decisions", [given]) if isinstance(given, dict) else []
    for index, item in enumerate(dialect.items):
        decision = decisions[index] if index < len(decisions) else {}
        edited = decision.get("edited_action", {}).get("args")
        approved = item.args if decision.get("type") == "approve" else edited
        yield _ToolCall(str(item.name), item.tool_call_id, item.args, approved, answer)


def _fits(args: Any, known: Any) -> bool:
    """Whether `args` has the known values. Arguments that the framework injects are ignored."""
    shown = {name: value for name, value in known.items() if name not in _HIDDEN_FROM_CALLBACKS}
    return all(name in args and same(args[name], value) for name, value in shown.items())


def _ending(output: Any, call_id: str | None) -> tuple[str, str | None]:
    for reply in _replies_in(output):
        if reply.status == "error" and call_id in {None, reply.tool_call_id}:
            return "error", plain_text(reply.text, longest=_LONGEST_DETAIL)
    return "success", None


def _replies_in(output: Any) -> Iterator[ToolMessage]:
    """A tool that updates the state returns its reply inside a `Command`."""
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, Command):
        update = output.update
        yield from _replies_in(update.get("messages") if isinstance(update, Mapping) else update)
    elif isinstance(output, list):
        for each in output:
            yield from _replies_in(each)


def _conversations(state: StateSnapshot) -> Iterator[Sequence[Any]]:
    for each in (state, *substates(state)):
        messages = each.values.get("messages") if isinstance(each.values, Mapping) else None
        if isinstance(messages, list):
            yield messages


def schema_of_tool(graph: Graph, node: str, name: str) -> dict[str, Any] | None:
    """The schema of the tool that a question from this node names. None if that is ambiguous."""
    below = [each for _, each in graph.get_subgraphs(namespace=node)]
    try:
        schemas = [
            _schema_of(tool) for each in below or [graph] for tool in _tools_named(each, name)
        ]
    except Exception as error:  # Pydantic cannot describe every type.
        logger.info("Edits to `%s` are not checked: its schema raised %s", name, type(error))
        return None
    return schemas[0] if schemas and all(each == schemas[0] for each in schemas) else None


def _tools_named(graph: Any, name: str) -> Iterator[BaseTool]:
    """The graph's own tool of that name, or else those of its subgraphs."""
    if not isinstance(graph, Pregel):
        return
    holders = [node.bound for node in graph.nodes.values() if isinstance(node.bound, ToolNode)]
    own = [each.tools_by_name[name] for each in holders if name in each.tools_by_name]
    yield from own or (
        tool for _, each in graph.get_subgraphs() for tool in _tools_named(each, name)
    )


def _schema_of(tool: BaseTool) -> dict[str, Any]:
    schema: Any = tool.tool_call_schema
    return dict(to_json(schema if isinstance(schema, dict) else schema.model_json_schema()))
