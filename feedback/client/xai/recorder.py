"""What a manager holds of a runtime."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from feedback.client.connection import Line
from feedback.client.errors import DeskError
from feedback.client.resuming import HttpThreads, ThreadDesk
from feedback.client.spool import sender
from feedback.client.spool.folders import PROVENANCE
from feedback.client.wire.events import FeedbackProvenanceReference
from feedback.client.xai.tap import Tap, tap_of

if TYPE_CHECKING:
    from langgraph_xai import XAIRuntime


@dataclass(frozen=True)
class Recorder:
    """Sends each of a runtime's runs to one desk, in the background, when the run ends."""

    _tap: Tap
    _line: Callable[[], Line]

    def __call__(self) -> ThreadDesk:
        return HttpThreads(self._line())

    def reference(self, run_id: str | None = None) -> FeedbackProvenanceReference | None:
        """For the current run, or a recent one of this process. None if there is no such run."""
        if run_id is None and (current := self._tap.runtime.current_run):
            run_id = str(current.run_id)
        return None if run_id is None else self._tap.reference(str(run_id), self._desk())

    def flush(self, timeout: float = sender.FLUSH_SECONDS) -> bool:
        """Wait for finished runs to be sent. False if some were refused, or are still waiting."""
        desk = self._desk()
        return desk is not None and sender.flush([desk], PROVENANCE, timeout)

    def _desk(self) -> ThreadDesk | None:
        """None without a key, which the manager's own call is about to say."""
        try:
            return self()
        except DeskError:
            return None


def recorder_for(runtime: "XAIRuntime", line: Callable[[], Line]) -> Recorder:
    """The same one for each runtime and desk, however many managers ask."""
    tap = tap_of(runtime)
    recorder = tap.listeners.setdefault(_identity(line), Recorder(tap, line))
    assert isinstance(recorder, Recorder)  # noqa: S101
    return recorder


def _identity(line: Callable[[], Line]) -> object:
    if isinstance(line, partial):
        return line.func, line.args, tuple(line.keywords.items())
    try:
        return line()
    except DeskError:
        return line
