"""Reporting to the operator's observability sinks. No write waits for a sink or fails with it."""

import atexit
import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from feedback.client.wire.events import FeedbackStatus
from feedback.contracts import NotYet, ObservabilitySink, Observation
from feedback.extensions import loading, time_limits
from feedback.extensions.redaction import storable_cause
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.log.writing import Log
from feedback.routing.queries import slug_of
from feedback.work import outbox
from feedback.work.models import Job

logger = logging.getLogger(__name__)

MOST_WAITING = 10_000
_STATUS_ENTRIES = frozenset(f"feedback.{status}" for status in FeedbackStatus)


class _SinkThread:
    """Each sink has its own thread, so that it gets observations in order and delays no other."""

    def __init__(self, path: str) -> None:
        self._path, self._is_dropping = path, False
        self.waiting: queue.Queue[Observation] = queue.Queue(MOST_WAITING)
        threading.Thread(target=self._run, name="sink", daemon=True).start()

    def add(self, observation: Observation) -> None:
        try:
            self.waiting.put_nowait(observation)
        except queue.Full:
            if not self._is_dropping:
                logger.warning("The sink %s is too far behind, and misses what is new", self._path)
            self._is_dropping = True

    def _run(self) -> None:
        while True:
            observation = self.waiting.get()
            try:
                time_limits.awaited(self._path, _sink(self._path).observe(observation))
            except (Exception, SystemExit) as error:
                logger.warning("The sink %s failed: %s", self._path, storable_cause(error))
            self._is_dropping &= not self.waiting.empty()
            self.waiting.task_done()


_threads: dict[str, _SinkThread] = {}
_lock = threading.Lock()


def check_sinks() -> None:
    for path in settings.SINKS:
        loading.check_call("SINKS", path, _sink(path).observe, "observation")


def report_entries(log: Log, entries: Sequence[Entry]) -> None:
    for entry in outbox.news(entries) if settings.SINKS else ():
        if entry.type in _STATUS_ENTRIES:
            report(entry.type, entry.project_id, entry.about, **_attributes(Change.of(entry)))


def report(name: str, project_id: UUID, feedback_id: UUID, **attributes: Any) -> None:
    """Send an observation to each sink once the current transaction commits."""
    if settings.SINKS:
        observation = Observation(
            name=name,
            project=slug_of(project_id),
            feedback_id=feedback_id,
            occurred_at=timezone.now(),
            attributes=attributes,
        )
        transaction.on_commit(partial(_hand_over, observation), robust=True)


@contextmanager
def reporting_failure(job: Job, *, handler: str) -> Iterator[None]:
    try:
        yield
    except NotYet:
        raise
    except Exception as error:
        attributes = {"handler": handler, "attempt": job.tries, "error_type": type(error).__name__}
        report("feedback.failed", job.project_id, job.about, **attributes)
        raise


@atexit.register
def flush(seconds: float = 2) -> None:
    """Give sinks a moment to catch up, as the process ends."""
    ends = time.monotonic() + seconds
    while time.monotonic() < ends and any(f.waiting.unfinished_tasks for f in [*_threads.values()]):
        time.sleep(0.005)


def _attributes(change: Change) -> dict[str, Any]:
    names = ("source", "category", "is_request", "previous_status")
    attributes = {name: change.data[name] for name in names if name in change.data}
    return attributes | {"actor": change.actor, "via": change.via}


def _hand_over(observation: Observation) -> None:
    with _lock:
        for path in settings.SINKS:
            if path not in _threads:
                _threads[path] = _SinkThread(path)
            _threads[path].add(observation)


def _sink(path: str) -> ObservabilitySink:
    sink: ObservabilitySink = loading.load("SINKS", path, "observe")
    return sink
