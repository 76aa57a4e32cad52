"""An agent's own run, which holds the thread's lease and reports the thread when it ends."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from langgraph.errors import is_invalid_resume
from langgraph.types import StateSnapshot

from feedback.client.concurrency import background_loop, can_wait_for
from feedback.client.errors import LeaseLost, ThreadBusy, Unavailable
from feedback.client.langgraph.checkpointers import checkpointer_of, read_only
from feedback.client.langgraph.driver import Driver, GraphCall, thread_config
from feedback.client.langgraph.new_input import Admission
from feedback.client.langgraph.options import GraphOptions, warn
from feedback.client.langgraph.provenance import Recording
from feedback.client.langgraph.resumable import GraphProxy, ResumableGraph
from feedback.client.langgraph.settings import RunSettings
from feedback.client.langgraph.thread_state import inspect_thread, thread_state_from
from feedback.client.resuming.backlog import SpooledThread, ThreadBacklog
from feedback.client.resuming.leases import LeasedThread
from feedback.client.resuming.targets import register_with_fake_desk
from feedback.client.wire.requests import ReviewRequest
from feedback.client.wire.threads import Lease, ThreadState

_NO_LEASE = Lease(token=0, seconds=0)


@dataclass(frozen=True)
class _OnAnyLoop(GraphProxy):
    """Uses a new loop if the graph's own is closed or blocked, as when a test decides later."""

    driver: Driver
    options: GraphOptions

    @contextlib.contextmanager
    def _graph(self) -> Iterator[ResumableGraph]:
        if self.driver.loop is None or can_wait_for(self.driver.loop):
            yield ResumableGraph(self.driver, self.options)
            return
        with background_loop() as loop:
            yield ResumableGraph(replace(self.driver, loop=loop), self.options)


def reconcile(driver: Driver, options: GraphOptions, thread_id: str) -> list[ReviewRequest]:
    register_with_fake_desk(options.desk, _OnAnyLoop(driver, options))
    return file_pauses(ResumableGraph(driver, options), thread_id)


def file_pauses(graph: ResumableGraph, thread_id: str) -> list[ReviewRequest]:
    """Take the thread's lease, and report what the thread is waiting for."""
    leased = LeasedThread(graph.options.desk, graph.options.name, thread_id)
    leased.lease(graph.options.lease_timeout)
    return leased.report(lambda: graph.inspect(thread_id))


class OwnRun:
    """One run. Its methods may be called from different threads, and `end` at any time."""

    def __init__(
        self,
        driver: Driver,
        options: GraphOptions,
        thread_id: str,
        input: Any,
        settings: RunSettings,
    ) -> None:
        self._driver, self._options, self._thread_id = driver, options, thread_id
        self._input, self._settings = input, settings
        self._desk = options.desk
        self._leased = self._new_leased_thread()
        self._backlog = ThreadBacklog(self._desk, _OnAnyLoop(driver, options))
        self._spools = options.on_unreachable == "spool" and self._backlog.is_kept
        self._turns = threading.Lock()
        self._note: SpooledThread | None = None
        self._calls: Iterator[GraphCall] = iter(())
        self._has_run = False
        self._warnings: set[str] = set()
        self._answered: list[str] = []
        self._has_new_message = False
        self._recording: Recording | None = None

    def begin(self) -> None:
        with self._turns:
            if self._leased.abandoned.is_set():
                return
            register_with_fake_desk(self._desk, _OnAnyLoop(self._driver, self._options))
            self._backlog.catch_up(self._thread_id)
            try:
                lease = self._leased.lease(self._options.lease_timeout)
            except Unavailable as error:
                self._go_on_without_the_desk(error)
                lease = _NO_LEASE
            else:
                self._backlog.send_in_background()
            admission = Admission(
                self._driver, self._options, self._thread_id, self._input, self._settings, lease
            )
            self._calls, self._answered = admission.calls(), admission.answered
            self._has_new_message = admission.is_new_message_after_erasure

    def next_call(self) -> tuple[Any, GraphCall] | None:
        """The graph to run, instrumented if there is a runtime, and how to call it."""
        with self._turns:
            if self._leased.abandoned.is_set() or (call := next(self._calls, None)) is None:
                return None
        graph = self._driver.graph
        if call.is_read_only:
            return graph.copy({"checkpointer": read_only(checkpointer_of(graph))}), call
        self._has_run = True
        self._recording = Recording.start(self._options, self._desk, call.config)
        return call.recorded(graph, self._recording)

    def end(self, error: BaseException | None) -> None:
        self._leased.abandoned.set()
        with self._turns:
            if error is not None and is_invalid_resume(error):
                self._answered = []
            if self._note is not None:
                self._backlog.release(self._note)
            elif self._leased.is_leased:
                self._report()
            for each in sorted(self._warnings):
                warn(each)

    def _new_leased_thread(self) -> LeasedThread:
        return LeasedThread(self._desk, self._options.name, self._thread_id)

    def _state(self) -> StateSnapshot:
        return self._driver.state(thread_config(self._thread_id))

    def _go_on_without_the_desk(self, error: Unavailable) -> None:
        # A paused thread may have an answer on its way, and only the lease keeps this run apart
        # from that delivery.
        if not self._spools or self._state().interrupts:
            raise error
        try:
            self._note = self._backlog.reserve(self._thread_id)
        except OSError as fault:
            cure = f"Nor can the thread be spooled ({fault.strerror}): set FEEDBACK_SPOOL_DIR."
            raise Unavailable(f"{error.detail} {cure}") from None
        warn(f"{error.detail} Thread {self._thread_id!r} runs, and will be reported later.")

    def _look(self) -> ThreadState:
        driver, options = self._driver, self._options
        if not self._has_run:
            return inspect_thread(driver, options, self._thread_id)
        run_id = self._recording.run_id if self._recording else None
        seen = thread_state_from(
            driver, options, self._state(), version=options.version, run_id=run_id
        )
        self._warnings = {each for pause in seen.pauses or () for each in pause.warnings}
        return seen.model_copy(update={"has_new_message": True}) if self._has_new_message else seen

    def _report(self) -> None:
        try:
            try:
                self._leased.report(self._look, self._answered)
            except LeaseLost:
                # The desk was away until the lease lapsed, so take another lease and read the
                # thread again.
                self._leased = self._new_leased_thread()
                self._leased.lease(self._options.lease_timeout)
                self._leased.report(self._look, self._answered)
        except (Unavailable, LeaseLost, ThreadBusy) as error:
            # The caller still gets the run's result. The lease lapses, and a resumer then reads the
            # thread.
            if self._spools:
                with contextlib.suppress(OSError):
                    self._backlog.release(self._backlog.reserve(self._thread_id))
            warn(f"{error.detail} Thread {self._thread_id!r} will be reported later.")
