"""Telling a desk that hangs from one that is slow, so that an agent waits only for the second.

While someone waits and nothing comes back, a cheap call probes the desk. If that goes unanswered
too, the desk is taken to hang, and nobody waits for it again until it has answered something.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from feedback.client.errors import DeskError

PROBE_AFTER_SECONDS = 0.4
GIVE_UP_AFTER_SECONDS = 1.6
_TICK_SECONDS = 0.1
_SECONDS_BETWEEN_PROBES = 0.5


class Watchdog:
    def __init__(self, probe: Callable[[], object]) -> None:
        self.desk_hangs = False
        self._probe = probe
        self._lock = threading.Lock()
        self._is_probing = False
        self._replies = 0
        #: How long even the quickest reply takes, for a desk that was wrongly taken to hang.
        self._latency = 0.0

    def note_reply(self, seconds: float | None) -> None:
        """`seconds` is None if the desk had been asked to hold its reply."""
        with self._lock:
            if seconds is not None:
                self._latency = seconds if self.desk_hangs else min(self._latency, seconds)
            self._replies += 1
            self.desk_hangs = False

    def note_failure(self, seconds: float) -> None:
        """A desk whose calls fail at once is down, and trying it costs nothing."""
        if seconds < PROBE_AFTER_SECONDS:
            self.desk_hangs = False

    def wait(self, is_done: Callable[[float], bool], timeout: float) -> bool:
        """`is_done` blocks as `Event.wait` does. False if the desk hangs, or the time is up."""
        deadline, replies, quiet_ticks = time.monotonic() + timeout, self._replies, 0
        while not self.desk_hangs and (left := deadline - time.monotonic()) > 0:
            if is_done(min(_TICK_SECONDS, left)):
                return True
            # Not by the clock: time in which this process stood still is not the desk's fault.
            quiet_ticks = quiet_ticks + 1 if replies == self._replies else 0
            replies, quiet = self._replies, quiet_ticks * _TICK_SECONDS
            if quiet >= PROBE_AFTER_SECONDS:
                self._start_probing(hangs=quiet >= GIVE_UP_AFTER_SECONDS + 2 * self._latency)
        return is_done(0)

    def _start_probing(self, *, hangs: bool) -> None:
        # No thread can start while the interpreter exits.
        with self._lock, suppress(RuntimeError):
            self.desk_hangs |= hangs
            if not self._is_probing:
                threading.Thread(target=self._keep_probing, name="desk-probe", daemon=True).start()
                self._is_probing = True

    def _keep_probing(self) -> None:
        while True:
            with suppress(DeskError):
                self._probe()
            with self._lock:
                if not self.desk_hangs:
                    self._is_probing = False
                    return
            time.sleep(_SECONDS_BETWEEN_PROBES)
