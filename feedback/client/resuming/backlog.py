"""Threads that ran while the desk was unreachable, noted in the spool until they are reported.

A note only names the thread to read, because the thread may have moved on by the time of the
report.
"""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

from feedback.client.errors import DeskError, Forbidden, LeaseLost, Unavailable
from feedback.client.resuming.leases import LeasedThread
from feedback.client.resuming.targets import Resumable
from feedback.client.spool.folders import thread_subject
from feedback.client.spool.items import FileItem, Record
from feedback.client.spool.sender import connection_of, sender_for
from feedback.client.threads import ThreadDesk
from feedback.client.wire.threads import PROTOCOL, LeaseRequest

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SpooledThread:
    file: FileItem
    record: Record


class ThreadBacklog:
    def __init__(self, desk: ThreadDesk, target: Resumable) -> None:
        self._desk, self._target, self._graph = desk, target, target.options.name
        self._sender = sender_for(desk) if connection_of(desk) else None
        if self._sender:
            self._sender.send_threads_with(self._graph, self._report)

    @property
    def is_kept(self) -> bool:
        """False for a desk within this process, which has no spool on disk."""
        return self._sender is not None

    def reserve(self, thread_id: str, carried: dict[str, Any] | None = None) -> SpooledThread:
        """Note a thread before it runs, so that its pause is found even if this process dies.

        The note is not sent until `release` is called or this process ends. Raises `OSError` if the
        note cannot be written.
        """
        assert self._sender is not None  # noqa: S101
        record = {"thread_id": thread_id, "carried": carried, "protocol": PROTOCOL}
        subject = thread_subject(self._graph, thread_id)
        return SpooledThread(self._sender.spool.write(subject, [record]), record)

    def release(self, note: SpooledThread) -> None:
        """Let the note be sent.

        It is rewritten, as without file locks another process may take it.
        """
        assert self._sender is not None  # noqa: S101
        try:
            self._sender.spool.write(note.file.subject, [note.record]).release()
            note.file.remove()
        except OSError as error:  # Raising here would cost the caller their run's result.
            logger.warning("A thread's note in the spool could not be renewed: %s", error)
        note.file.release()
        self._sender.wake()

    def catch_up(self, thread_id: str) -> None:
        """Before a run, report the thread's spooled pause, with its note's settings."""
        if self._sender:
            self._sender.flush(thread_subject(self._graph, thread_id))

    def send_in_background(self, *, keep_watch: bool = False) -> None:
        """With `keep_watch`, go on looking for what other processes spool."""
        if self._sender:
            self._sender.send_leftovers(keep_watch=keep_watch)

    def _report(self, notes: list[Record]) -> list[DeskError | None]:
        """Report one thread.

        Its notes come oldest first, and the last one with settings is used.
        """
        notes_alike = [note for note in notes if note.get("protocol") == notes[-1].get("protocol")]
        note = next((n for n in reversed(notes_alike) if n.get("carried") is not None), notes[-1])
        # A note that names no protocol is from release 0.1, which is the lease request's default.
        noted = LeaseRequest.from_input(note | {"graph": self._graph})
        leased = LeasedThread(self._desk, self._graph, noted.thread_id, noted.carried)
        leased.lease(timeout=0, protocol=noted.protocol)
        try:
            leased.report(partial(self._target.inspect, noted.thread_id))
        except (Unavailable, Forbidden, LeaseLost):
            raise
        except Exception as error:
            # The desk now knows of the thread. It shows the cause, and has a resumer read the
            # thread again.
            logger.warning("Spooled thread %r could not be reported: %s", noted.thread_id, error)
        return [None] * len(notes)
