"""Collecting the runs of one langgraph-xai runtime, and sending each to its desks."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from feedback.client.connection import Transport
from feedback.client.errors import DeskError, Misconfigured
from feedback.client.spool import sender
from feedback.client.spool.folders import PROVENANCE
from feedback.client.threads import HttpThreads, ThreadDesk
from feedback.client.wire.events import FeedbackProvenanceReference
from feedback.client.wire.provenance import RecordKind
from feedback.client.xai.runs import RecordedRun

if TYPE_CHECKING:
    from langgraph_xai import XAIRuntime

V = TypeVar("V")


logger = logging.getLogger(__name__)

_FINISHED_RUNS_HELD = 256
_OPEN_RUNS_HELD = 10_000
_COLLECTOR = "_feedback_desk_collector"

_attaching = threading.Lock()


def collector_of(runtime: "XAIRuntime") -> "RunCollector":
    try:
        # Imported here, because it loads langgraph-xai, which is optional and slow to import.
        from feedback.client.xai import library
    except ModuleNotFoundError:
        raise Misconfigured("`xai_runtime` needs the package langgraph-xai.") from None
    library.check_runtime(runtime)
    with _attaching:
        # The collector is kept on the runtime, so that both are garbage collected together.
        if _COLLECTOR not in vars(runtime):
            vars(runtime)[_COLLECTOR] = RunCollector(runtime)
        collector: RunCollector = vars(runtime)[_COLLECTOR]
        library.attach(runtime, collector)
    return collector


class RunCollector:
    def __init__(self, runtime: "XAIRuntime") -> None:
        self.runtime = runtime
        #: Managers' desks, which get each run that `supervise` does not send to its own.
        self.listeners: dict[object, Callable[[], ThreadDesk]] = {}
        self._lock = threading.RLock()
        self._open: OrderedDict[str, RecordedRun] = OrderedDict()
        self._finished: OrderedDict[str, RecordedRun] = OrderedDict()
        self._routes: OrderedDict[str, ThreadDesk] = OrderedDict()
        self._last_error = next(reversed(runtime.errors), None)

    def route(self, run_id: str, desk: ThreadDesk) -> None:
        """Send a run only to this desk. A worker's graphs may belong to different projects."""
        with self._lock:
            _keep(self._routes, run_id, self._routes.get(run_id, desk), most=_OPEN_RUNS_HELD)

    def saw_execution(self, execution: Any) -> None:
        run_id = str(execution.context.run_id)
        with self._lock:
            run = self._find(run_id)
            if run is None or run.execution.id != execution.id:
                run = RecordedRun(execution)
                _keep(self._open, run_id, run, most=_OPEN_RUNS_HELD)
            if run.is_over:
                self._finish(run_id, run)

    def saw(self, kind: RecordKind, record: Any, *, task: str = "") -> None:
        with self._lock:
            if run := self._find(str(record.context.run_id)):
                run.add(kind, record, task)
                if run.is_over:
                    _send(run, run.desks)

    def reference(
        self,
        run_id: str,
        desk: ThreadDesk | None = None,
        *,
        task_id: str | None = None,
        rivals: Collection[str] = (),
    ) -> FeedbackProvenanceReference | None:
        """A reference to a run. `desk` is sent the records so far, as the run may wait for it."""
        with self._lock:
            if (run := self._find(run_id)) is None:
                return None
            if desk is not None and not (run.is_over and desk in run.desks):
                run.send_to(desk)
                _send(run, [desk])
            return run.reference(task_id=task_id, rivals=rivals)

    def flush(self, timeout: float = sender.FLUSH_SECONDS) -> bool:
        with self._lock:
            desks = {desk for run in self._held() for desk in run.desks}
        return sender.flush(desks, PROVENANCE, timeout)

    def _held(self) -> list[RecordedRun]:
        return [*self._open.values(), *self._finished.values()]

    def _find(self, run_id: str) -> RecordedRun | None:
        return self._open.get(run_id) or self._finished.get(run_id)

    def _finish(self, run_id: str, run: RecordedRun) -> None:
        if self._open.pop(run_id, None):
            _keep(self._finished, run_id, run, most=_FINISHED_RUNS_HELD)
            own = self._routes.pop(run_id, None)
            for desk in [own] if own else self._listening():
                run.send_to(desk)
        for error in self._new_errors():
            # The error's message is not logged, because it may quote the record.
            logger.warning("langgraph-xai hid a %s; see `runtime.errors`", type(error).__name__)
            run.add_gap(error)
        _send(run, run.desks)

    def _listening(self) -> list[ThreadDesk]:
        desks = []
        for find in list(self.listeners.values()):
            try:
                desks.append(find())
            except DeskError as error:
                logger.warning("A run's provenance has nowhere to go: %s", error.detail)
        return desks

    def _new_errors(self) -> list[Exception]:
        """By default the library only lists its failures, and does not say which run had them."""
        errors = list(self.runtime.errors)
        seen = next((i for i, e in enumerate(errors) if e is self._last_error), -1)
        self._last_error = errors[-1] if errors else None
        # The desk's own errors, such as a lost lease or a failed flush, lose no record and are
        # reported elsewhere.
        theirs = (error for error in errors[seen + 1 :] if not isinstance(error, DeskError))
        return list({type(error): error for error in theirs}.values())


def _send(run: RecordedRun, desks: list[ThreadDesk]) -> None:
    for desk in desks:
        sender.sender_for(desk).add(PROVENANCE, run.update_for(desk).packed)


def _keep(held: OrderedDict[str, V], key: str, value: V, *, most: int) -> None:
    held[key] = value
    if len(held) > most:
        held.popitem(last=False)


@dataclass(frozen=True)
class Recorder:
    """Sends each of a runtime's runs to one desk, in the background, when the run ends."""

    _collector: RunCollector
    _transport: Callable[[], Transport]

    def __call__(self) -> ThreadDesk:
        return HttpThreads(self._transport())

    def reference(self, run_id: str | None = None) -> FeedbackProvenanceReference | None:
        """A reference to the current run, or to a recent run of this process.

        None if it is unknown.
        """
        if run_id is None and (current := self._collector.runtime.current_run):
            run_id = str(current.run_id)
        return None if run_id is None else self._collector.reference(str(run_id), self._desk())

    def flush(self, timeout: float = sender.FLUSH_SECONDS) -> bool:
        """Wait for finished runs to be sent. False if some were refused, or are still waiting."""
        desk = self._desk()
        return desk is not None and sender.flush([desk], PROVENANCE, timeout)

    def _desk(self) -> ThreadDesk | None:
        """None if there is no key. The manager's own call is about to raise that error."""
        try:
            return self()
        except DeskError:
            return None


def recorder_for(runtime: "XAIRuntime", transport: Callable[[], Transport]) -> Recorder:
    """Each runtime and desk have one recorder, however many managers ask for it."""
    collector = collector_of(runtime)
    recorder = collector.listeners.setdefault(_identity(transport), Recorder(collector, transport))
    assert isinstance(recorder, Recorder)  # noqa: S101
    return recorder


def _identity(transport: Callable[[], Transport]) -> object:
    if isinstance(transport, partial):
        return transport.func, transport.args, tuple(transport.keywords.items())
    try:
        return transport()
    except DeskError:
        return transport
