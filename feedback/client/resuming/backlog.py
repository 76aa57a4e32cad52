"""Reporting spooled threads once the desk is back."""

import logging
import threading
from functools import partial
from pathlib import Path
from typing import Any

from feedback.client.connection import Connection
from feedback.client.errors import Conflict, Forbidden, Unavailable
from feedback.client.resuming.desk import HttpThreads, ThreadDesk
from feedback.client.resuming.resumer import Resumable
from feedback.client.resuming.spool import Note, Spool
from feedback.client.resuming.visits import Visit

__all__ = ["Backlog", "Note"]

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0

_lock = threading.Lock()
_being_worked_off: set[Path] = set()
_still_running: set[Path] = set()


class Backlog:
    def __init__(self, desk: ThreadDesk, target: Resumable) -> None:
        self._desk, self._target = desk, target
        line = desk.line if isinstance(desk, HttpThreads) else None
        self._spool = (
            Spool(line.address, target.options.name) if isinstance(line, Connection) else None
        )

    @property
    def is_kept(self) -> bool:
        """A desk within this process has no address to spool for."""
        return self._spool is not None

    def reserve(self, thread_id: str, carried: dict[str, Any] | None) -> Note:
        """Note a thread before it runs, so that its pause is found even if this process dies.

        Raises `OSError` if the disk cannot be written to.
        """
        assert self._spool is not None  # noqa: S101
        with _lock:
            note = self._spool.add(thread_id, carried)
            _still_running.add(note.path)
        return note

    def hand_in(self, note: Note) -> None:
        """The run has ended. Its note is saved again: another process may have taken it."""
        try:
            note.save()
        except OSError as error:  # Raised from here, it would cost the caller their run's result.
            logger.warning("Thread %r could not be spooled again: %s", note.thread_id, error)
        _still_running.discard(note.path)
        self.work_off_in_background()

    def work_off_in_background(self) -> None:
        with _lock:
            if self._spool is None or self._spool.folder in _being_worked_off or not self._due():
                return
            _being_worked_off.add(self._spool.folder)
        # The process waits for this first pass, or a script that soon exits would never finish one.
        threading.Thread(target=self._work_off, args=(self._spool,), daemon=False).start()

    def _due(self) -> list[Note]:
        return [note for note in self._spool or () if note.path not in _still_running]

    def _work_off(self, spool: Spool) -> None:
        while True:
            with _lock:
                if not (notes := self._due()):
                    _being_worked_off.discard(spool.folder)
                    return
            try:
                all_done = all([self._report(note) for note in notes])  # noqa: C419 - try each
            except (Unavailable, Forbidden):
                all_done = False
            if not all_done:
                later = threading.Timer(_RETRY_SECONDS, self._work_off, (spool,))
                later.daemon = True
                later.start()
                return

    def _report(self, note: Note) -> bool:
        visit = Visit(self._desk, self._target.options.name, note.thread_id, note.carried)
        try:
            visit.lease(timeout=0)
            visit.report(partial(self._target.inspect, note.thread_id))
        except Conflict:
            return False
        except (Unavailable, Forbidden):
            raise
        except Exception as error:
            # The desk knows of the thread now, shows the cause, and has a resumer look again.
            logger.warning("Spooled thread %r could not be reported: %s", note.thread_id, error)
        note.remove()
        return True
