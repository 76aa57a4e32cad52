"""Safe delivery: an answer reaches the question that it was given for, or the outcome says why not.

A resumer can die between any two lines of this file. So each try starts from what the
checkpointer shows, and from whether an earlier try had got as far as `attempted`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import is_invalid_resume
from langgraph.types import Command, StateSnapshot

from feedback.client.documents import fingerprint, plain_text, to_json
from feedback.client.errors import LeaseLost, describe_error
from feedback.client.langgraph.checkpointers import not_the_agents
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import Options, thread_config
from feedback.client.langgraph.recording import Recording
from feedback.client.langgraph.sighting import (
    NO_SUCH_THREAD,
    checkpoint_id_of,
    has_stored_answer,
    hidden_interrupts,
    look_at,
    metadata_of,
    pending_interrupt,
    sight,
    substates,
)
from feedback.client.langgraph.tools import ToolWatch
from feedback.client.masks import refill
from feedback.client.resuming import Turn, outcomes
from feedback.client.resuming.options import DELIVERY_MARK, VERSION_MARK
from feedback.client.resuming.resumer import is_behind
from feedback.client.resuming.tracebacks import masked_traceback
from feedback.client.wire.deliveries import RunOutcome
from feedback.client.wire.threads import Outcome, Sighting

logger = logging.getLogger(__name__)

_ANSWERED_BY_ANOTHER = (
    "Something else answered this question first, and its node then raised. The graph has kept "
    "that answer, so this one was not delivered."
)


@dataclass(frozen=True)
class ResumableGraph:
    driver: Driver
    options: Options

    def deliver(self, turn: Turn) -> Outcome:
        return _Try(self.driver, self.options, turn).outcome()

    def inspect(self, thread_id: str) -> Sighting:
        return look_at(self.driver, self.options, thread_id)


class _RunFailed(Exception):
    """The user's run raised. Only a person may have it tried again."""


class _Try:
    def __init__(self, driver: Driver, options: Options, turn: Turn) -> None:
        self._driver, self._options, self._turn = driver, options, turn
        self._delivery = turn.delivery
        self._thread = thread_config(turn.thread_id)
        self._has_run = False
        self._recording: Recording | None = None
        self._state = self._read()

    def outcome(self) -> Outcome:
        if self._state.created_at is None:
            return self._elsewhere(NO_SUCH_THREAD)
        if is_behind(checkpoint_id_of(self._state), self._delivery.checkpoint_id):
            return self._elsewhere("has only an older thread of that name")
        if self._is_in_an_unknown_node():
            return outcomes.unread("needs_operator", outcomes.UNKNOWN_NODE)
        try:
            return self._try_again() if self._delivery.attempted else self._try_first()
        except _RunFailed as failure:
            return self._failed(failure.__cause__ or failure)

    def _try_first(self) -> Outcome:
        if not self._is_pending:
            return self._ended("stale", outcomes.MOVED_ON)
        levels = (self._state, *substates(self._state))
        if any(has_stored_answer(self._driver, s, self._delivery.interrupt_id) for s in levels):
            return self._ended("needs_operator", _ANSWERED_BY_ANOTHER)
        return self._resume()

    def _try_again(self) -> Outcome:
        if not self._is_pending:
            return self._finish_earlier_try()
        # The answer may be stored although its id is listed. Sent twice, it would also answer the
        # node's next question.
        self._run(None)
        return self._resume() if self._is_pending else self._delivered()

    def _resume(self) -> Outcome:
        interrupt = pending_interrupt(self._state, self._delivery.interrupt_id)
        if interrupt is None or fingerprint(interrupt.value) != self._delivery.fingerprint:
            return self._ended("changed", outcomes.CHANGED)
        command: Command[Any] = Command(resume={interrupt.id: self._answer})
        self._run(command)
        return self._ended("failed", outcomes.NOT_TAKEN) if self._is_pending else self._delivered()

    def _finish_earlier_try(self) -> Outcome:
        state, our_mark = self._state, {DELIVERY_MARK: str(self._delivery.id)}
        if not self._is_at_the_pause and not our_mark.items() <= metadata_of(state).items():
            if self._driver.has_checkpoint(self._thread, our_mark):
                return self._ended("delivered")
            return self._ended("needs_operator", outcomes.DRIVEN_BY_ANOTHER)
        if error := self._error_of_an_edge():
            said = plain_text(str(error), longest=1000)
            return self._ended("needs_operator", outcomes.ROUTER_FAILED.format(error=said))
        if self._was_cut_short() and (self._is_at_the_pause or not self._at_breakpoint()):
            self._run(None)
        return self._delivered()

    @property
    def _is_pending(self) -> bool:
        return pending_interrupt(self._state, self._delivery.interrupt_id) is not None

    @property
    def _is_at_the_pause(self) -> bool:
        return checkpoint_id_of(self._state) == self._delivery.checkpoint_id

    def _is_in_an_unknown_node(self) -> bool:
        """As after a deploy that renamed it. A parent graph goes on listing a subgraph's pause."""
        if self._is_at_the_pause and not self._state.tasks:
            return True
        levels = substates(self._state) if self._is_pending else [self._state]
        wanted = self._delivery.interrupt_id
        return any(wanted in hidden_interrupts(self._driver, level) for level in levels)

    def _error_of_an_edge(self) -> Exception | None:
        """A task whose edge raised counts as finished. An error stays listed after a good retry,
        so beside another pause only our own task's is held against this delivery.
        """
        tasks = [task for task in self._state.tasks if task.error and task.result is not None]
        if tasks and self._state.next and self._is_at_the_pause:
            wanted = self._delivery.interrupt_id
            ours = {t.id for t in self._paused.tasks if any(i.id == wanted for i in t.interrupts)}
            tasks = [task for task in tasks if task.id in ours]
        return tasks[0].error if tasks else None

    def _was_cut_short(self) -> bool:
        """A step has tasks left to run, or has run them all and was not yet stored as done."""
        tasks = self._state.tasks
        unfinished = any(not task.interrupts and task.result is None for task in tasks)
        return unfinished or (bool(tasks) and not self._state.interrupts)

    def _at_breakpoint(self) -> bool:
        """A static breakpoint looks like a crash between two steps, but must not be crossed."""
        graph, state = self._driver.graph, self._state
        if _any_of(state, graph.interrupt_before_nodes):
            return True
        if not graph.interrupt_after_nodes or state.parent_config is None:
            return False
        return _any_of(self._driver.state(state.parent_config), graph.interrupt_after_nodes)

    def _read(self) -> StateSnapshot:
        return self._driver.state(self._thread, subgraphs=True)

    @cached_property
    def _paused(self) -> StateSnapshot:
        """The state with our question in it, even after the thread has gone past it."""
        if self._is_pending or self._delivery.checkpoint_id is None:
            return self._state
        config = thread_config(self._turn.thread_id, checkpoint_id=self._delivery.checkpoint_id)
        return self._driver.state(config)

    @cached_property
    def _answer(self) -> Any:
        asked = pending_interrupt(self._paused, self._delivery.interrupt_id)
        refills = self._delivery.refills if asked else []
        return refill(self._delivery.answer, refills, to_json(asked and asked.value))

    @cached_property
    def _watch(self) -> ToolWatch:
        return ToolWatch(self._paused, self._delivery, self._answer)

    def _run(self, input: Any) -> None:
        config, context = self._config(), self._options.context_from(self._turn.carried)
        driver = self._driver.fenced(self._turn.lease)
        self._recording = Recording.start(self._options, self._turn.desk, config)
        self._turn.mark_attempted()
        self._has_run = True
        try:
            driver.run(input, config, context, self._recording)
        except LeaseLost:
            raise
        except (Exception, SystemExit) as error:
            raise _RunFailed from error
        self._state = self._read()
        if self._watch.refusal:  # The graph may have caught it, and gone on without the tool.
            raise _RunFailed

    def _config(self) -> RunnableConfig:
        carried = self._turn.carried.get("configurable", {})
        # A checkpoint id would fork the thread, and the private keys are LangGraph's own.
        ours = ("thread_id", "checkpoint_", "__")
        kept = {name: value for name, value in carried.items() if not name.startswith(ours)}
        marks = {DELIVERY_MARK: str(self._delivery.id), VERSION_MARK: self._options.version or ""}
        return {
            **thread_config(self._turn.thread_id, **kept, __pregel_strict_resume=True),
            "metadata": marks,
            "callbacks": [self._watch],
        }

    def _delivered(self) -> Outcome:
        paused = bool(self._state.interrupts or self._state.next)
        outcome = self._ended("delivered")
        outcome.run = RunOutcome.PAUSED if paused else RunOutcome.FINISHED
        # A call that an earlier try ran in a nested agent has left no trace here.
        otherwise = "unknown" if self._delivery.attempted else "not_run"
        outcome.tools = self._watch.statuses(self._state, otherwise=otherwise)
        if not paused and self._options.result is not None:
            try:
                outcome.result = to_json(self._options.result(self._state.values))
            except Exception as error:
                outcome.cause = f"The run finished, but `result` raised {describe_error(error)}"
        return outcome

    def _failed(self, error: BaseException) -> Outcome:
        """Raises nothing, since an error from here would have the run tried again unasked."""
        cause = self._watch.refusal or describe_error(error)
        logger.warning(
            "The run of thread %r failed\n%s", self._turn.thread_id, masked_traceback(error)
        )
        try:
            self._state = self._read()
            outcome = self._ended("failed", cause)
        except Exception:
            outcome = outcomes.unread("failed", cause)
        outcome.run = RunOutcome.ERROR
        outcome.tools = self._watch.statuses(self._state, otherwise="not_run")
        outcome.answer_refused = is_invalid_resume(error)
        return outcome

    def _elsewhere(self, sign: str) -> Outcome:
        driver = self._driver
        return outcomes.unread("failed", not_the_agents(driver.graph, driver.loop, sign))

    def _ended(self, state: str, cause: str | None = None) -> Outcome:
        return outcomes.ended(state, self._sight, cause=cause)

    def _sight(self) -> Sighting:
        version = self._options.version
        if not self._has_run:
            version = metadata_of(self._state).get(VERSION_MARK, version) or None
        run_id = self._recording.run_id if self._recording else None
        thread = sight(self._state, self._options, version=version, run_id=run_id)
        if self._has_run:
            thread.carried = self._turn.carried
        return thread


def _any_of(state: StateSnapshot, nodes: str | Sequence[str]) -> bool:
    return any(nodes == "*" or task.name in nodes for task in state.tasks)
