"""Matching the desk's answers with a task's questions, and the outcome of an unread answer.

LangGraph matches by position. A node that asks something else the second time, or asks in another
order, would get an answer that was given for a different question. So answers are matched here by
the question's fingerprint.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Interrupt

from feedback.client.documents import differences, dotted, fingerprint, to_json
from feedback.client.langgraph.internals import InterruptCall, PreparedTask, with_handler
from feedback.client.langgraph.notes import ReadReceipt
from feedback.client.resuming.outcomes import CHANGED
from feedback.client.wire.deliveries import Assignment, RunOutcome
from feedback.client.wire.requests import Verdict
from feedback.client.wire.threads import Outcome

#: The `override`s by which a person accepts that a question is no longer asked.
SKIPPED_APPROVAL, SKIPPED_REFUSAL = "skipped-approval", "skipped-refusal"

_NOT_READ = "The graph ran, but was not seen to read this answer."
_ASKED_ANEW = (
    "When the node ran again it asked something else, so the answer was not delivered. The new "
    "question differs at {places}. If that differs on every run, work it out in an earlier node."
)
_MAY_HAVE_SKIPPED = (
    "It may also have skipped this question and gone on to its next. Check that it does not go "
    "ahead with what was refused, and then dismiss this, so that the next answer is delivered."
)
_SKIPPED = (
    "The node ran to its end without asking again, so it never read the answer. Its result was not "
    "kept and no later node has run, but whatever the node itself does has been done, and would be "
    "done again by another try. Check that first."
)
_RAN_UNASKED = "The node no longer asks, and was allowed to go on without reading the approval."
_SKIPPED_A_REFUSAL = (
    "The node read this answer, but skipped an earlier question that had not been approved as "
    "asked. Its result was not kept and no later node has run. Check what the node itself did: "
    "delivering the answer anyway runs it again."
)
_NO_LONGER_GATED = (
    "The graph no longer asks about this tool call, so it never read the answer. The call was not "
    "run. Deploy code that asks about it, then retry."
)
_ANSWERED_BY_ANOTHER = (
    "Something else answered this question first, and its node then raised. The graph has kept "
    "that answer, so this one was not delivered."
)


@dataclass
class PendingAnswer:
    """One of the desk's answers on its way through a run."""

    delivery: Assignment
    #: The question that is answered, or None if the checkpointer no longer has it.
    asked: Interrupt | None
    value: Any
    #: The question is from LangChain's middleware, so `ToolWatch` checks the tool calls that
    #: follow.
    is_watched: bool
    is_read: bool = False
    was_skipped: bool = False
    #: The task had stored another answer to this question.
    was_preempted: bool = False
    follows_a_skipped_refusal: bool = False
    #: What the answer's own task raised.
    error: BaseException | None = None

    @property
    def is_plain_approval(self) -> bool:
        verdicts = {action.get("decision") for action in self.delivery.actions}
        return verdicts == {Verdict.APPROVE}

    @property
    def needs_no_reader(self) -> bool:
        """Whether the answer may go unread: calls that are no longer gated run as they were
        approved.
        """
        is_waived = self.is_watched or self.delivery.overridden == SKIPPED_APPROVAL
        return is_waived and self.is_plain_approval

    def outcome_if_unread(self, pending: Mapping[str, Interrupt]) -> Outcome:
        """The outcome if no task read this answer.

        `pending` are the thread's questions after the run.
        """
        if self.was_preempted:
            return _flagged(_ANSWERED_BY_ANOTHER)
        if self.follows_a_skipped_refusal:
            return _flagged(_SKIPPED_A_REFUSAL, SKIPPED_REFUSAL)
        if self.was_skipped and self.is_watched:
            return _flagged(_NO_LONGER_GATED)
        if self.was_skipped:
            return _flagged(_SKIPPED, SKIPPED_APPROVAL if self.is_plain_approval else None)
        if (cause := self._change(pending)) is None:
            return _flagged(_NOT_READ)
        if self.is_plain_approval or self.is_watched:
            run = RunOutcome.PAUSED if pending and cause != _RAN_UNASKED else None
            return Outcome(state="changed", cause=cause, run=run)
        return _flagged(f"{cause} {_MAY_HAVE_SKIPPED}")

    def _change(self, pending: Mapping[str, Interrupt]) -> str | None:
        if (now := pending.get(self.delivery.interrupt_id)) is None:
            if self.needs_no_reader and not self.is_watched:
                return _RAN_UNASKED
            return CHANGED if pending or self.needs_no_reader else None
        places = differences(to_json(self.asked and self.asked.value), to_json(now.value))
        names = ", ".join(f"`{dotted(*each) or 'prompt'}`" for each in islice(places, 5))
        return _ASKED_ANEW.format(places=names) if names else None


def _flagged(cause: str, override: str | None = None) -> Outcome:
    return Outcome(state="needs_operator", cause=cause, override=override)


def fingerprint_as_stored(value: Any, serde: SerializerProtocol) -> str:
    """Fingerprint the checkpoint's copy, which a request is filed from and may have other types."""
    return fingerprint(serde.loads_typed(serde.dumps_typed(value)))


class AnswerMatcher(BaseCallbackHandler):
    """Hands out the answers in one try of one task. It tracks tools, since they may be retried."""

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(
        self,
        task: PreparedTask,
        serde: SerializerProtocol,
        receipts: Mapping[str, ReadReceipt],
        answer: PendingAnswer | None,
    ) -> None:
        self._task, self._serde, self._answer = task, serde, answer
        ids = [task.interrupt_id(slot) for slot in range(len(task.answers))]
        self._receipts = {slot: receipts[i] for slot, i in enumerate(ids) if i in receipts}
        #: By slot. An answer without a fingerprint came from the caller or from release 0.1, and
        #: fits any question.
        self._fingerprints = {slot: each.fingerprint for slot, each in self._receipts.items()}
        self._new_slot = ids.index(answer.delivery.interrupt_id) if answer else None
        if answer and self._new_slot is not None:
            self._fingerprints[self._new_slot] = answer.delivery.fingerprint
        self._lock = threading.Lock()
        self._is_closed = False
        self._read: set[int] = set()
        #: For each slot that is in use, the runnables and tools within which it was read.
        self._taken: dict[int, set[UUID]] = {}
        self._ancestors: dict[UUID | None, set[UUID]] = {}
        self._running_tools: set[UUID] = set()
        self._unanswered: list[InterruptCall] = []

    def config_for(self, config: RunnableConfig) -> RunnableConfig:
        if self._task.answers:
            config = with_handler(config, self)
        return cast(RunnableConfig, self._task.config_with(config, self._slot_for))

    def close(self) -> None:
        """A tool that outlives its task gets no answer."""
        with self._lock:
            self._is_closed = True

    @property
    def has_running_tools(self) -> bool:
        return self._answer is not None and bool(self._running_tools)

    @property
    def skipped_a_refusal(self) -> bool:
        if self._answer and self._answer.delivery.overridden == SKIPPED_REFUSAL:
            return False
        unread = (each for slot, each in self._receipts.items() if slot not in self._read)
        return any(not receipt.is_plain_approval for receipt in unread)

    def is_by_middleware(self, interrupt: Interrupt) -> bool:
        return any(a.by_middleware and a.value is interrupt.value for a in self._unanswered)

    def _slot_for(self, asking: InterruptCall) -> int:
        count = len(self._task.answers)
        asked = fingerprint_as_stored(asking.value, self._serde) if count else ""
        with self._lock:
            for slot in range(0 if self._is_closed else count):
                if self._fits(slot, asked, asking):
                    self._take(slot, asked)
                    return slot
            self._unanswered.append(asking)
            if self._task.has_bare_answer:
                self._take(count, asked)
            return count

    def _fits(self, slot: int, asked: str, asking: InterruptCall) -> bool:
        # The middleware's question names one tool call, so asking it twice is a retry of that call.
        is_free = slot not in self._taken or asking.by_middleware
        return is_free and self._fingerprints.get(slot, asked) == asked

    def _take(self, slot: int, asked: str) -> None:
        run_id = getattr(get_config().get("callbacks"), "parent_run_id", None)
        self._taken[slot] = self._ancestors.get(run_id, set())
        self._fingerprints[slot] = asked
        self._read.add(slot)
        if self._answer and slot == self._new_slot:
            self._answer.is_read = True

    def on_chain_start(self, *_: Any, run_id: UUID, **kwargs: Any) -> None:
        self._ancestors[run_id] = {run_id, *self._ancestors.get(kwargs.get("parent_run_id"), ())}

    def on_tool_start(self, *_: Any, run_id: UUID, **kwargs: Any) -> None:
        self.on_chain_start(run_id=run_id, **kwargs)
        self._running_tools.add(run_id)

    def on_tool_end(self, *_: Any, run_id: UUID, **kwargs: Any) -> None:
        self._running_tools.discard(run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._running_tools.discard(run_id)
        self.on_chain_error(error, run_id=run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        """Free the answers that a failed run had read, so that its retry can use them."""
        if not isinstance(error, GraphBubbleUp):
            with self._lock:
                self._taken = {s: runs for s, runs in self._taken.items() if run_id not in runs}
