"""The tool calls that `HumanInTheLoopMiddleware` holds, and writing decisions in its place.

On a resume, the middleware works out again whether it pending a call. If a deploy has changed that,
it never reads the answer, and the call runs as the model made it. So a refusal goes into the
conversation as the call's result, and an edit as its arguments. The agent's own edge then sends
only the calls that have no result to their tools.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feedback.client.dialects import Dialect, Item, Question, detect
from feedback.client.dialects.middleware import BatchedToolApproval, ToolApproval
from feedback.client.documents import plain_text, same, to_json
from feedback.client.resuming.pauses import answer_for
from feedback.client.wire.deliveries import Assignment, ToolStatus
from feedback.client.wire.requests import Verdict
from feedback.extensions.redaction import redact
from reviews.delivery.langgraph_server.remote import Remote
from reviews.delivery.langgraph_server.replies import RemoteInterrupt, RemoteState, RemoteTask

_LONGEST_DETAIL = 2000


# LangChain's own names. `_EDITS` is the state's field in which the middleware keeps a turn's edits.
_EDITS = "hitl_edited_tool_calls"
_SENT_TASK = "__pregel_push"
# Writing decisions takes two updates at most.
_MOST_UPDATES = 2
_AFTER_MODEL, _MODELS, _TOOLS = ".after_model", {"model", "model_request"}, "tools"

#: Deliveries by interrupt id.
type Answers = Mapping[str, Assignment]


def is_tool_approval(form: Dialect) -> bool:
    return isinstance(form, ToolApproval | BatchedToolApproval)


class _LastTurn:
    """The model's last message, and the results that follow it."""

    def __init__(self, state: RemoteState) -> None:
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


class ToolResults:
    """How the calls of a paused turn have ended since."""

    def __init__(self, paused: RemoteState, now: RemoteState) -> None:
        self._turn, self._results = _LastTurn(paused), _results_in(_messages(now))

    def of(
        self, items: Sequence[Item], actions: Sequence[dict[str, Any]]
    ) -> Iterator[tuple[Verdict, ToolStatus]]:
        """Each call's verdict and status.

        A call from another conversation has the status `unknown`.
        """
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


def _messages(state: RemoteState) -> list[dict[str, Any]]:
    messages = state.values.get("messages") if isinstance(state.values, dict) else None
    return [m for m in messages if isinstance(m, dict)] if isinstance(messages, list) else []


@dataclass(frozen=True)
class DecidedCall:
    """One call of the model's turn, and the middleware's form of the decision on it."""

    call: dict[str, Any]
    asked_args: Any
    decision: dict[str, Any]
    delivery: Assignment

    @property
    def is_refused(self) -> bool:
        return self.decision["type"] in {"reject", "respond"}

    @property
    def edit(self) -> dict[str, Any] | None:
        return self.decision.get("edited_action") or self.decision.get("editedAction")

    @property
    def result(self) -> dict[str, Any]:
        """What the model reads in place of a refused call's result."""
        name, said = self.call["name"], self.decision.get("message")
        if is_rejected := self.decision["type"] == "reject":
            reason = f"Their reason: {said}" if said else "Do not try it again unless asked to."
            said = f"A reviewer rejected the call to `{name}`, so it did not run. {reason}"
        return {
            "type": "tool",
            "id": f"desk-{self.delivery.id}-{self.call['id']}",
            "tool_call_id": self.call["id"],
            "name": name,
            "status": "error" if is_rejected else "success",
            "content": said,
        }


def _asks_about_tools(interrupt: RemoteInterrupt) -> bool:
    return is_tool_approval(detect(Question(interrupt.value)))


def decisions_in(delivery: Assignment, asked: RemoteInterrupt) -> list[dict[str, Any]]:
    answer = to_json(answer_for(delivery, asked.value))
    return list(answer.get("decisions", [answer]))


def _is_middleware_task(task: RemoteTask) -> bool:
    """Whether the middleware may have paused this task, in the batched mode or the per-call one."""
    return task.name.endswith(_AFTER_MODEL) or (task.name == _TOOLS and _SENT_TASK in task.path)


class PausedStep:
    """The step in which one graph or subgraph paused, with the answers that are for it."""

    def __init__(
        self, remote: Remote, thread_id: str, now: RemoteState, answers: Answers, attempted: bool
    ) -> None:
        self._remote, self._thread_id, self.now, self._answers = remote, thread_id, now, answers
        #: An earlier try may have written to the graph since, and died before its run.
        self.paused = now
        if attempted:
            holding = (s for s in self._lineage(now, only_updates=True) if self._answered_in(s))
            self.paused = next(holding, now)
        self.questions = self._answered_in(self.paused)

    def _answered_in(self, state: RemoteState) -> dict[str, RemoteInterrupt]:
        tasks = [task for task in state.tasks if _is_middleware_task(task)]
        ours = (each for task in tasks for each in task.interrupts if each.id in self._answers)
        return {each.id: each for each in ours if _asks_about_tools(each)}

    def _lineage(self, state: RemoteState, *, only_updates: bool = False) -> Iterator[RemoteState]:
        yield state
        for _ in range(_MOST_UPDATES + (not only_updates)):
            if not state.parent_checkpoint or (only_updates and not state.is_an_update):
                return
            yield (state := self._remote.state(self._thread_id, state.parent_checkpoint))

    @cached_property
    def _turn(self) -> _LastTurn:
        return _LastTurn(self.paused)

    @cached_property
    def decided(self) -> list[DecidedCall] | None:
        """The decided calls. None if one is not in this conversation, as for an agent in a tool."""
        found = []
        for interrupt_id, asked in self.questions.items():
            items, delivery = detect(Question(asked.value)).items, self._answers[interrupt_id]
            calls, decisions = self._turn.calls_for(items), decisions_in(delivery, asked)
            for item, call, decision in zip(items, calls, decisions, strict=True):
                if call is None:
                    return None
                found.append(DecidedCall(call, item.args, decision, delivery))
        return found

    @property
    def only_approves(self) -> bool:
        """If so, the calls are the same whether or not the middleware reads its answers."""
        decided = self.decided
        return decided is not None and all(each.decision["type"] == "approve" for each in decided)

    @cached_property
    def can_be_written(self) -> bool:
        """A write starts the step afresh, so it must lose nobody's question or progress."""
        turn, waiting = self._turn, self.paused.interrupts.keys()
        return (
            self.decided is not None
            and waiting == self.questions.keys()
            and all(map(_is_middleware_task, self.paused.tasks))
            and all(turn.calls_by_id)
            and len(turn.calls_by_id) == len(turn.calls)
            # Other middleware may have changed the arguments before they were shown.
            and all(same(d.asked_args, d.call["args"]) for d in self.decided if d.edit)
            and self._sender is not None
        )

    @cached_property
    def _sender(self) -> str | None:
        """The node whose edge sends the turn's calls to their tools, or leads on to that."""
        names = (task.name for state in self._lineage(self.paused) for task in state.tasks)
        return next(
            (name for name in names if name.endswith(_AFTER_MODEL) or name in _MODELS), None
        )

    @property
    def is_written(self) -> bool:
        """Whether the server shows the decisions, with no call about to run against them."""
        if self.now is self.paused or not self.decided:
            return False
        turn = _LastTurn(self.now)
        for each in self.decided:
            call_id = each.call["id"]
            if each.is_refused and turn.results.get(call_id, {}).get("id") != each.result["id"]:
                return False
            args = turn.calls_by_id.get(call_id, {}).get("args")
            if not same(args, (each.edit or each.call)["args"]):
                return False
        if not any(task.name == _TOOLS for task in self.now.tasks):
            return True
        unanswered = turn.calls_by_id.keys() - turn.results.keys()
        running = [task for task in self.now.tasks if task.result is None]
        return len(running) <= len(unanswered)

    @property
    def is_as_left(self) -> bool:
        """Whether the step is as it paused, or as an earlier try by the desk would have left it."""
        if self.now is self.paused or self.is_written:
            return True
        return self._has_finished_tasks and not any(map(_is_middleware_task, self.now.tasks))

    @property
    def _has_finished_tasks(self) -> bool:
        return any(task.result is not None for task in self.paused.tasks)

    def write(self) -> None:
        if self.now is self.paused and self._has_finished_tasks:
            # Only this kind of update keeps the results of the calls that needed no review.
            self._update(None, as_node="__end__")
        decided = self.decided or []
        messages = [each.result for each in decided if each.is_refused]
        if edits := {each.call["id"]: each.edit for each in decided if each.edit}:
            calls = [call | edits.get(call["id"], {}) for call in self._turn.calls]
            messages.insert(0, self._turn.message | {"tool_calls": calls})
        # With the edits in its field, the middleware tells the model that a reviewer made them.
        self._update({"messages": messages, _EDITS: edits}, as_node=str(self._sender))

    def _update(self, values: dict[str, Any] | None, *, as_node: str) -> None:
        self._remote.update(self._thread_id, self.now, values, as_node=as_node)
        self.now = self._remote.latest(self._thread_id, self.now.namespace)

    def asked_again(self) -> dict[str, Any]:
        """Answers by interrupt id. The per-call mode asks anew about each call that is sent."""
        approved = {each.call["id"]: each for each in self.decided or () if not each.is_refused}
        answers = {}
        for interrupt in self.now.interrupts.values() if self.is_written else ():
            item = detect(Question(interrupt.value)).items[0]
            each = approved.get(item.tool_call_id) if _asks_about_tools(interrupt) else None
            if each is None or item.name != each.call["name"]:
                continue
            if same(item.args, each.edit["args"] if each.edit else each.asked_args):
                edit = {"edited_action": each.edit} if each.edit else {}
                answers[interrupt.id] = {"type": each.decision["type"], **edit}
        return answers


def paused_steps_in(
    remote: Remote, thread_id: str, state: RemoteState, answers: Answers, attempted: bool
) -> list[PausedStep]:
    steps = (PausedStep(remote, thread_id, level, answers, attempted) for level in state.levels())
    return [step for step in steps if step.questions]


def pending_tool_approvals(
    remote: Remote, thread_id: str, state: RemoteState
) -> dict[str, RemoteInterrupt]:
    """The middleware's pending questions. Any run of the thread runs each of their tasks again.

    A node that asks in the middleware's format by itself is not among them: it has no subgraph.
    """
    pending: dict[str, RemoteInterrupt] = {}
    for level in state.levels():
        for task in (task for task in level.tasks if not task.is_inside_subgraph):
            asked = {each.id: each for each in task.interrupts if _asks_about_tools(each)}
            inner = f"{level.namespace}|{task.name}:{task.id}".removeprefix("|")
            if asked and (_is_middleware_task(task) or remote.latest(thread_id, inner).checkpoint):
                pending |= asked
    return pending
