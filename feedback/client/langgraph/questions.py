"""Matching a task's questions with its answers by what they ask.

LangGraph goes by position. A node that asks something else the second time, or asks in another
order, would get an answer that was given for a different question.
"""

import threading
from collections.abc import Mapping
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Interrupt

from feedback.client.documents import fingerprint
from feedback.client.langgraph.answers import SKIPPED_REFUSAL, Answer
from feedback.client.langgraph.internals import Asking, Task, with_handler
from feedback.client.langgraph.notes import Receipt


def fingerprint_as_stored(value: Any, serde: SerializerProtocol) -> str:
    """A request is filed from the checkpoint's copy of the question, which may have other types."""
    return fingerprint(serde.loads_typed(serde.dumps_typed(value)))


class Questions(BaseCallbackHandler):
    """For one try of one task. It hears of the task's tools, since they may be tried again."""

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(
        self,
        task: Task,
        serde: SerializerProtocol,
        receipts: Mapping[str, Receipt],
        answer: Answer | None,
    ) -> None:
        self._task, self._serde, self._answer = task, serde, answer
        ids = [task.interrupt_id(slot) for slot in range(len(task.answers))]
        self._receipts = {slot: receipts[i] for slot, i in enumerate(ids) if i in receipts}
        #: By slot. An answer that has none came from the caller or from 0.1, and fits any question.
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
        self._unanswered: list[Asking] = []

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

    def _slot_for(self, asking: Asking) -> int:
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

    def _fits(self, slot: int, asked: str, asking: Asking) -> bool:
        # The middleware's question names one tool call, so asking it twice is trying that again.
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
        """One approved call that fails and is tried again is still one approval."""
        if not isinstance(error, GraphBubbleUp):
            with self._lock:
                self._taken = {s: runs for s, runs in self._taken.items() if run_id not in runs}
