"""A process's queue of events for one desk and key, and the thread that empties it."""

import atexit
import logging
import os
import threading
import time
from contextlib import suppress

from feedback.client.background.sender import Sender
from feedback.client.batches import Body, send_batches
from feedback.client.connection import Address, Connection, Line

logger = logging.getLogger(__name__)

MOST_QUEUED = 10_000
FLUSH_SECONDS = 5.0
EXIT_SECONDS = 2.0
_GATHER_SECONDS = 0.05
# Each batch is then a file, so an agent that keeps failing should make few of them.
_GATHER_SECONDS_WHILE_DOWN = 0.5
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 10.0


class Batcher:
    """Callers hold the lock only to touch the queue. The thread runs while there is work."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._changed = threading.Condition()
        #: Events stay here until the desk or the disk has them.
        self._queue: list[Body] = []
        self._is_running = self._is_overflowing = False
        self._pause = self._next_try = 0.0
        self._flushes_asked = self._flushes_done = 0

    def add(self, body: Body) -> None:
        with self._changed:
            is_full = len(self._queue) >= MOST_QUEUED
            if is_full and not self._is_overflowing:
                logger.warning("%d captured events are waiting, so more are dropped.", MOST_QUEUED)
            self._is_overflowing = is_full
            if not is_full:
                self._queue.append(body)
            # Behind other events, this one is found anyway, and a wake-up costs the agent its turn.
            if len(self._queue) == 1 or not self._is_running:
                self._wake()

    def take_up_backlog(self) -> None:
        if self._sender.has_backlog():
            with self._changed:
                self._wake()

    def flush(self, timeout: float) -> None:
        """Try the desk now, and wait until all is sent or it has failed."""
        with self._changed:
            if self._is_running:
                self._flushes_asked = asked = self._flushes_asked + 1
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._flushes_done >= asked, timeout)

    def finish(self) -> None:
        """What a silent desk may or may not have is spooled too. Its keys make that safe."""
        self.flush(EXIT_SECONDS)
        self._sender.keep(self._queue[:])

    def _wake(self) -> None:
        self._changed.notify_all()
        if not self._is_running:
            # No thread can start while the interpreter exits, and `finish` then spools the queue.
            with suppress(RuntimeError):
                threading.Thread(target=self._run, name="feedback-batcher", daemon=True).start()
                self._is_running = True

    def _run(self) -> None:
        while True:
            with self._changed:
                gathering = _GATHER_SECONDS_WHILE_DOWN if self._pause else _GATHER_SECONDS
                self._changed.wait_for(self._is_hurried, gathering)
                bodies, asked = self._queue[:], self._flushes_asked
                may_try = self._is_hurried() or time.monotonic() >= self._next_try
            unsaved, has_backlog = self._round(bodies, may_try=may_try)
            with self._changed:
                self._queue[: len(bodies)] = unsaved
                if self._pause or not has_backlog:
                    self._flushes_done = asked
                self._changed.notify_all()
                if not self._queue and not has_backlog:
                    self._is_running, self._flushes_done = False, self._flushes_asked
                    return
                if len(self._queue) == len(unsaved) and not self._is_hurried():
                    self._changed.wait(self._next_try - time.monotonic())

    def _is_hurried(self) -> bool:
        return self._flushes_asked > self._flushes_done

    def _round(self, bodies: list[Body], *, may_try: bool) -> tuple[list[Body], bool]:
        """Returns the events that neither desk nor disk took, and whether the spool holds any."""
        if may_try:
            try:
                bodies = self._sender.send(bodies) if bodies else []
                succeeded = not bodies and self._sender.send_some_backlog()
            except Exception as error:
                logger.warning("Captured events were not sent: %s", type(error).__name__)
                succeeded = False
            longer = min(2 * self._pause or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            self._pause = 0 if succeeded else longer
            self._next_try = time.monotonic() + self._pause
        return [] if self._sender.keep(bodies) else bodies, self._sender.has_backlog()


_batchers: dict[Address, Batcher] = {}
_lock = threading.Lock()


def batcher_for(connection: Connection) -> Batcher:
    """The first use in a process also sends what earlier ones left in the spool."""
    with _lock:
        if (batcher := _batchers.get(connection.address)) is None:
            batcher = _batchers[connection.address] = Batcher(Sender(connection))
            batcher.take_up_backlog()
            # Each time, since multiprocessing clears the exit handlers of its children.
            atexit.unregister(_finish_all)
            atexit.register(_finish_all)
    return batcher


def send_later(line: Line, body: Body) -> None:
    """A desk within this process, such as a `FakeDesk`, has the event at once."""
    if isinstance(line, Connection):
        batcher_for(line).add(body)
    else:
        send_batches(line, [body])


def flush(line: Line) -> None:
    if isinstance(line, Connection):
        batcher_for(line).flush(FLUSH_SECONDS)


def _finish_all() -> None:
    for batcher in list(_batchers.values()):
        batcher.finish()


def _start_afresh() -> None:
    """A child has neither its parent's threads nor the duty to send its events."""
    global _lock
    _lock = threading.Lock()
    _batchers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
