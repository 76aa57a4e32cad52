"""The background thread that fills the spool and empties it. Each desk and key has its own.

Records are written to the spool before they are sent, and leave it once the desk has them.
"""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from feedback.client.batches import batches_of, send_batches
from feedback.client.connection import Call, Connection
from feedback.client.errors import DeskError, NotFound, Unauthorized, error_from_problem
from feedback.client.spool.attempts import FIRST_RETRY_SECONDS, Attempts, Send, cause_of, job_of
from feedback.client.spool.folders import EVENTS, PROVENANCE, Spool, migrate, thread_subject
from feedback.client.spool.items import Record, SpoolItem
from feedback.client.threads import HttpThreads, ThreadDesk
from feedback.client.wire import limits
from feedback.client.wire.keys import OwnKey
from feedback.client.wire.provenance import ProvenanceBatch

#: Makes records on the sender's thread, so that the agent does not pay for it.
Pack: TypeAlias = Callable[[], Sequence[Record]]

MOST_QUEUED = 10_000
FLUSH_SECONDS = 5.0
# Long enough for a busy agent's records to share a file and a call.
_GATHER_SECONDS = 0.1
_GATHER_SECONDS_IN_AN_OUTAGE = 0.5
LONGEST_PAUSE_SECONDS = 10.0
_JOBS_A_ROUND = 50
# Reading a thread runs the user's code, which may never return.
_LONGEST_JOB_SECONDS = 60.0


@dataclass(eq=False)
class _Flush:
    #: The prefix of the subjects that this flush waits for.
    subject: str
    done: threading.Event = field(default_factory=threading.Event)


class SpoolSender:
    def __init__(self, desk: ThreadDesk) -> None:
        self._desk, self._connection = desk, connection_of(desk)
        self.spool = Spool(self._connection.address if self._connection else None)
        self._attempts = Attempts(self.spool)
        #: How to send items, by the prefix of their subject. A thread can be sent only by a process
        #: that has its graph.
        self._sends: dict[str, Send] = {EVENTS: self._send_events, PROVENANCE: self._send_records}
        self._changed, self._saving = threading.Condition(), threading.Lock()
        self._queue: list[tuple[str, Pack]] = []
        self._flushes: list[_Flush] = []
        self._is_running = self._has_news = self._keeps_watch = False
        #: During an outage: how long the last pause was, and when it ends.
        self._pause = self._next_try = 0.0
        migrate(self.spool)

    def add(self, subject: str, pack: Pack) -> None:
        with self._changed:
            if len(self._queue) >= MOST_QUEUED:
                self._attempts.lose(subject, "they come faster than they can be spooled")
                return
            self._queue.append((subject, pack))
            # Only the first record wakes the sender, which finds the others anyway. Each
            # notification costs the agent a thread switch.
            if len(self._queue) == 1 or not self._is_running:
                self.wake()

    def send_threads_with(self, graph: str, report: Send) -> None:
        if thread_subject(graph) not in self._sends:
            migrate(self.spool, graph)
        self._sends[thread_subject(graph)] = report

    def send_leftovers(self, *, keep_watch: bool = False) -> None:
        """Start on what other processes have left. With `keep_watch`, keep looking for more."""
        self._keeps_watch |= keep_watch
        self._next_try = 0  # The caller has just heard from the desk.
        if self._is_running or keep_watch or self._holds(""):
            self.wake()

    def wake(self) -> None:
        with self._changed:
            self._has_news = True
            self._changed.notify_all()
            if not self._is_running:
                # No thread can start while the interpreter exits, and `flush` then does the work.
                with suppress(RuntimeError):
                    threading.Thread(target=self._run, name="feedback-sender", daemon=True).start()
                    self._is_running = True

    def flush(self, subject: str = "", timeout: float = FLUSH_SECONDS) -> bool:
        """Try the desk now.

        True if everything has arrived, and nothing failed since the last flush.
        """
        arrived = True
        if self._holds(subject):
            flush = _Flush(subject)
            with self._changed:
                self._flushes.append(flush)
                self.wake()
                has_thread = self._is_running
            if not has_thread:
                self._round()
            wait = self._connection.watchdog.wait if self._connection else lambda f, t: f(t)
            if not (arrived := wait(flush.done.wait, timeout) and not self._pause):
                _release(self._save())
        fell_short = {each for each in [*self._attempts.shortfalls] if each.startswith(subject)}
        self._attempts.shortfalls -= fell_short
        return arrived and not fell_short

    def finish(self) -> None:
        self.flush()
        for subject in {item.subject for item in self.spool.in_memory()}:
            self._attempts.lose(subject, f"the process ends with {subject} only in its memory")

    def _holds(self, subject: str) -> bool:
        return bool(
            any(queued.startswith(subject) for queued, _ in self._queue[:])
            or self.spool.waiting(subject or tuple(self._sends))
            or self.spool.unknown_secrets()
        )

    def _run(self) -> None:
        while True:
            with self._changed:
                if self._has_news:
                    gathering = _GATHER_SECONDS_IN_AN_OUTAGE if self._pause else _GATHER_SECONDS
                    self._changed.wait_for(lambda: self._flushes, gathering)
                self._has_news = False
            due_at = self._round()
            with self._changed:
                self._has_news |= bool(self._queue)
                if due_at is None and not (self._has_news or self._flushes or self._keeps_watch):
                    self._is_running = False
                    return
                pause = LONGEST_PAUSE_SECONDS if due_at is None else due_at - time.monotonic()
                self._changed.wait_for(
                    lambda: self._has_news or self._flushes, min(pause, LONGEST_PAUSE_SECONDS)
                )

    def _round(self) -> float | None:
        """Returns when the next round is due, or None if nothing waits."""
        flushes, left = self._flushes[:], list[SpoolItem]()
        fresh = self._save()
        try:
            if flushes or time.monotonic() >= self._next_try:
                left = self._send_some(fresh, tuple(flush.subject for flush in flushes))
                self._pause = self._next_try = 0
        except Exception as error:
            self._wait_out_outage(error)
        finally:
            _release(fresh)
        now, retry_of = time.monotonic(), self._attempts.retry_of
        due = {item.subject for item in left if retry_of(item).due_at <= now}
        for flush in flushes:
            if not any(subject.startswith(flush.subject) for subject in due):
                self._flushes.remove(flush)
                flush.done.set()
        if self._pause:
            return self._next_try
        return min((retry_of(item).due_at for item in left), default=None)

    def _save(self) -> list[SpoolItem]:
        """Turn the queue into items, which stay claimed so that no other process sends them."""
        with self._saving:
            queued = self._queue[:]
            # Batches stay well under the limit, since a proxy in front of the desk often has a
            # lower one.
            room = limits.MAX_BATCH_BYTES // 32
            saved = [
                self._attempts.save(subject, batch)
                for subject in (EVENTS, PROVENANCE)
                for batch in batches_of(self._packed(queued, subject), room)
            ]
            del self._queue[: len(queued)]
        return [item for item in saved if item]

    def _packed(self, queued: list[tuple[str, Pack]], subject: str) -> Iterator[Record]:
        for pack in (pack for each, pack in queued if each == subject):
            try:
                yield from pack()
            except Exception as error:
                self._attempts.lose(subject, f"packing them raised {type(error).__name__}")

    def _send_some(self, fresh: list[SpoolItem], first: tuple[str, ...]) -> list[SpoolItem]:
        """Returns the items that still wait."""
        self._ask_whose_secrets()
        attempts, jobs = self._attempts, dict[str, list[SpoolItem]]()
        for item in {i.name: i for i in (*self.spool.waiting(tuple(self._sends)), *fresh)}.values():
            jobs.setdefault(job_of(item), []).append(item)
        attempts.retries = {job: retry for job, retry in attempts.retries.items() if job in jobs}

        def urgency(items: list[SpoolItem]) -> tuple[bool, int, bool]:
            """Threads come before batches, because a person may be waiting for one."""
            item = items[0]
            is_batch = item.subject in {EVENTS, PROVENANCE}
            return not item.subject.startswith(first), attempts.retry_of(item).failures, is_batch

        now = time.monotonic()
        due = [items for items in jobs.values() if attempts.retry_of(items[0]).due_at <= now]
        for items in sorted(due, key=urgency)[:_JOBS_A_ROUND]:
            send = next(s for to, s in [*self._sends.items()] if items[0].subject.startswith(to))
            attempts.make(items, partial(self._watched, send))
        self._trim()
        if not (left := self.spool.waiting(tuple(self._sends))):
            attempts.forget_what_was_said()
        return left

    def _ask_whose_secrets(self) -> None:
        if self._connection and (secrets := self.spool.unknown_secrets()):
            call = Call("GET", "/key", OwnKey.from_reply, tries=1, is_watched=True)
            try:
                ours = self._connection.send(call).fingerprints
            except NotFound:  # The desk is older than this client.
                ours = []
            self.spool.note_owners(secrets, ours=ours)

    def _wait_out_outage(self, error: Exception) -> None:
        self._pause = min(2 * self._pause or FIRST_RETRY_SECONDS, LONGEST_PAUSE_SECONDS)
        self._next_try = time.monotonic() + self._pause
        self._trim()
        if not self.spool.waiting(tuple(self._sends)):
            return
        place = f"in {self.spool.folder}" if self._connection else "in memory"
        if self._connection and self.spool.in_memory():
            place = "in memory, since FEEDBACK_SPOOL_DIR cannot be written to,"
        if isinstance(error, Unauthorized):
            level, until = logging.ERROR, "the key works, or a process has its rotated secret"
        else:
            level, until = logging.WARNING, "the desk is back"
        message = f"{cause_of(error)} What was not sent is kept {place} until {until}."
        self._attempts.say_once(type(error), level, message)

    def _trim(self) -> None:
        if self.spool.trim():
            self._attempts.shortfalls |= {EVENTS, PROVENANCE}
            message = f"The spool in {self.spool.folder} is full, so its oldest items are dropped."
            self._attempts.say_once("full", logging.ERROR, message)

    def _watched(self, send: Send, records: list[Record]) -> Sequence[DeskError | None]:
        if self._connection is None:
            return send(records)
        return self._connection.unless_it_hangs(partial(send, records), _LONGEST_JOB_SECONDS)

    def _send_events(self, records: list[Record]) -> list[DeskError | None]:
        assert self._connection is not None  # noqa: S101
        outcomes = send_batches(self._connection, records, tries=1)
        return [outcome if isinstance(outcome, DeskError) else None for outcome in outcomes]

    def _send_records(self, records: list[Record]) -> list[DeskError | None]:
        try:
            refused = self._desk.record(ProvenanceBatch.model_construct(records=records)).refused
        except NotFound:
            if self._connection is not None:
                raise
            refused = []  # A `FakeDesk` keeps no provenance.
        problems = {refusal.index: refusal.error for refusal in refused}
        return [
            error_from_problem(problem.get("status", DeskError.status), problem)
            if (problem := problems.get(index))
            else None
            for index in range(len(records))
        ]


def _release(items: Iterable[SpoolItem]) -> None:
    for item in items:
        item.release()


def connection_of(desk: ThreadDesk) -> Connection | None:
    """None for a desk within this process, such as a `FakeDesk` or a worker's own."""
    transport = desk.transport if isinstance(desk, HttpThreads) else None
    return transport if isinstance(transport, Connection) else None


_senders: dict[ThreadDesk, SpoolSender] = {}
_lock = threading.Lock()


def sender_for(desk: ThreadDesk) -> SpoolSender:
    """The first use in a process also sends what earlier ones left in the spool."""
    with _lock:
        if (sender := _senders.get(desk)) is None:
            sender = _senders[desk] = SpoolSender(desk)
            sender.send_leftovers()
            # The handler is registered each time, since multiprocessing clears those of its
            # children.
            atexit.unregister(_finish_all)
            atexit.register(_finish_all)
    return sender


def flush(desks: Iterable[ThreadDesk], subject: str = "", timeout: float = FLUSH_SECONDS) -> bool:
    """As `SpoolSender.flush`, for several desks within one `timeout`."""
    deadline = time.monotonic() + timeout
    senders = [sender_for(desk) for desk in desks if desk in _senders or connection_of(desk)]
    arrived = [sender.flush(subject, max(deadline - time.monotonic(), 0)) for sender in senders]
    return all(arrived)


def _finish_all() -> None:
    for sender in list(_senders.values()):
        sender.finish()


def _start_afresh() -> None:
    """A forked child does not have its parent's threads, and must not send its parent's queue."""
    global _lock
    _lock = threading.Lock()
    _senders.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
