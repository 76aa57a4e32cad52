"""An agent's own run: under the thread's lease, and reported when it ends."""

import contextlib
import re
import threading
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import langgraph.types
from langchain_core.runnables import RunnableConfig
from langgraph.errors import is_invalid_resume
from langgraph.types import Command, StateSnapshot

from feedback.client.concurrency import background_loop, can_wait_for
from feedback.client.errors import LeaseLost, ThreadBusy, ThreadPaused, Unavailable
from feedback.client.langgraph.delivery import ResumableGraph
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import Options, thread_config
from feedback.client.langgraph.recording import Recording
from feedback.client.langgraph.sighting import look_at, sight
from feedback.client.resuming import Turn
from feedback.client.resuming.backlog import Backlog, Note
from feedback.client.resuming.options import VERSION_MARK
from feedback.client.resuming.resumer import offer_to_stand_in
from feedback.client.resuming.visits import Visit
from feedback.client.wire.requests import ReviewRequest
from feedback.client.wire.threads import Outcome, Sighting

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
# So that a warning points at the caller's own line.
_LIBRARIES = (
    *(str(Path(file).parent) for file in (__file__, langgraph.types.__file__)),
    contextlib.__file__.removesuffix(".py"),
)


class DeskWarning(UserWarning):
    """A run went ahead, with a consequence that its author should know of."""


class _OnAnyLoop(ResumableGraph):
    """A test may decide after the loop that ran its graph has closed, or while blocking it."""

    def deliver(self, turn: Turn) -> Outcome:
        if self.driver.loop is None or can_wait_for(self.driver.loop):
            return super().deliver(turn)
        with background_loop() as loop:
            return ResumableGraph(replace(self.driver, loop=loop), self.options).deliver(turn)


def reconcile(driver: Driver, options: Options, thread_id: str) -> list[ReviewRequest]:
    offer_to_stand_in(options.desk, _OnAnyLoop(driver, options))
    visit = Visit(options.desk, options.name, thread_id)
    visit.lease(options.lease_timeout)
    return visit.report(lambda: look_at(driver, options, thread_id))


class OwnRun:
    """`begin` and `end` may be called from different threads, and `end` at any time."""

    def __init__(
        self,
        driver: Driver,
        options: Options,
        thread_id: str,
        carried: dict[str, Any] | None,
        input: Any,
    ) -> None:
        self._driver, self._options, self._input = driver, options, input
        self._thread_id, self._carried = thread_id, carried
        self._desk = options.desk
        self._visit = self._new_visit()
        self._backlog = Backlog(self._desk, ResumableGraph(driver, options))
        self._spools = options.on_unreachable == "spool" and self._backlog.is_kept
        self._turns = threading.Lock()
        self._note: Note | None = None
        self._admitted = False
        self._answered: list[str] = []
        self._recording: Recording | None = None

    def begin(self) -> None:
        with self._turns:
            if self._visit.abandoned.is_set():
                return
            offer_to_stand_in(self._desk, _OnAnyLoop(self._driver, self._options))
            self._backlog.catch_up(self._thread_id)
            try:
                self._visit.lease(self._options.lease_timeout)
            except Unavailable as error:
                self._go_on_without_the_desk(error)
            else:
                self._admit(self._state())
                self._backlog.work_off_in_background()

    def _marked(self, config: RunnableConfig) -> RunnableConfig:
        """The config to run with. Whoever finds a pause that we did not live to report can tell
        from the checkpoint which version made it.
        """
        mark = {VERSION_MARK: self._options.version or ""}
        # As text, since LangGraph would store a thread 0 under one key and read it by another.
        configurable = {**config.get("configurable", {}), "thread_id": self._thread_id}
        metadata = {**(config.get("metadata") or {}), **mark}
        return {**config, "configurable": configurable, "metadata": metadata}

    def prepared(self, config: RunnableConfig) -> tuple[Any, RunnableConfig]:
        """The graph to run, instrumented if there is a runtime, and its config."""
        graph, config = self._driver.graph, self._marked(config)
        self._recording = recording = Recording.start(self._options, self._desk, config)
        if recording is None:
            return graph, config
        return recording.runtime.instrument(graph), recording.marked(config)

    def end(self, error: BaseException | None) -> None:
        self._visit.abandoned.set()
        with self._turns:
            if error is not None and is_invalid_resume(error):
                self._answered = []
            if self._note is not None:
                self._backlog.hand_in(self._note)
            elif self._visit.is_leased:
                self._report()

    def _new_visit(self) -> Visit:
        return Visit(self._desk, self._options.name, self._thread_id, self._carried)

    def _state(self) -> StateSnapshot:
        return self._driver.state(thread_config(self._thread_id))

    def _go_on_without_the_desk(self, error: Unavailable) -> None:
        # A paused thread may have an answer on its way, and only the lease keeps the two apart.
        if not self._spools or self._state().interrupts:
            raise error
        try:
            self._note = self._backlog.reserve(self._thread_id, self._carried)
        except OSError as fault:
            cure = f"Nor can the thread be spooled ({fault.strerror}): set FEEDBACK_SPOOL_DIR."
            raise Unavailable(f"{error.detail} {cure}") from None
        _warn(f"{error.detail} Thread {self._thread_id!r} runs, and will be reported later.")

    def _admit(self, before: StateSnapshot) -> None:
        pending = [interrupt.id for interrupt in before.interrupts]
        if isinstance(self._input, Command):
            self._answered = _answered_by(self._input.resume, pending)
        elif pending and self._input is not None:
            if self._options.on_new_input == "refuse":
                raise ThreadPaused(f"Thread {self._thread_id!r} is waiting for a reviewer.")
            _warn(f"New input on thread {self._thread_id!r} withdraws its pending requests.")
        self._admitted = True

    def _look(self) -> Sighting:
        if not self._admitted:
            return look_at(self._driver, self._options, self._thread_id)
        run_id = self._recording.run_id if self._recording else None
        return sight(self._state(), self._options, version=self._options.version, run_id=run_id)

    def _report(self) -> None:
        try:
            try:
                self._visit.report(self._look, self._answered)
            except LeaseLost:
                # The desk was away for longer than a lease, so take another and look again.
                self._visit = self._new_visit()
                self._visit.lease(self._options.lease_timeout)
                self._visit.report(self._look, self._answered)
        except (Unavailable, LeaseLost, ThreadBusy) as error:
            # The run's result is not thrown away for this: its lease lapses, and a resumer looks.
            if self._spools:
                with contextlib.suppress(OSError):
                    self._backlog.hand_in(self._backlog.reserve(self._thread_id, self._carried))
            _warn(f"{error.detail} Thread {self._thread_id!r} will be reported later.")


def _answered_by(resume: Any, pending: list[str]) -> list[str]:
    if resume is None:
        return []
    if isinstance(resume, dict) and all(_INTERRUPT_ID.fullmatch(str(key)) for key in resume):
        return [interrupt_id for interrupt_id in pending if interrupt_id in resume]
    # LangGraph refuses a bare value when several interrupts are pending.
    return pending if len(pending) == 1 else []


def _warn(message: str) -> None:
    warnings.warn(message, DeskWarning, skip_file_prefixes=_LIBRARIES)
