"""Celery's worker and beat, each in a thread. Embedded or scaled, this is what runs."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, Protocol

from celery import beat
from django.conf import settings
from django.db import DatabaseError
from django.utils.module_loading import import_string

from feedback.client.errors import Misconfigured, Unavailable
from feedback.log import outbox
from feedback.log.models import Presence, Worker
from feedback.log.transactions import borrowed_connection
from feedback.log.wakeups import worker_has_left, worker_is_here
from feedback.routing import sinks
from feedback.site.celery import app

logger = logging.getLogger(__name__)

_THREADS_FOR_SWEEPS = 2
_GRACE_SECONDS = 10


class Graphs(Protocol):
    """The graphs that a worker resumes."""

    task_queues: Sequence[str]

    def heartbeat(self) -> None: ...

    def close(self, grace_seconds: float) -> None: ...


def require_broker(command: str) -> None:
    if not settings.BROKER_URL:
        raise Misconfigured(
            f"`{command}` needs FEEDBACK_BROKER_URL, such as redis://localhost:6379/0. Without a "
            "broker, `serve` runs the worker and the scheduler itself, and takes --graph."
        )


@contextmanager
def running_worker(graph_specs: Sequence[str]) -> Iterator[None]:
    name = f"{socket.gethostname()}:{os.getpid()}"
    graphs: Graphs = import_string("reviews.resume.worker.WorkerGraphs")(graph_specs, name)
    app.loader.import_default_modules()
    worker = app.WorkController(
        hostname=f"desk@{name}",
        queues=[settings.TASK_QUEUE, *graphs.task_queues],
        pool_cls="threads",
        # Graphs and each lane of jobs take at most their own share, so none delays another.
        concurrency=_THREADS_FOR_SWEEPS + settings.RESUME_THREADS + outbox.threads_needed(),
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    stopping = threading.Event()

    def heartbeat() -> None:
        with borrowed_connection():
            worker_is_here(name)
            graphs.heartbeat()

    def keep_beating() -> None:
        while not stopping.wait(Presence.HEARTBEAT_SECONDS):
            try:
                heartbeat()
            except (DatabaseError, Unavailable) as error:
                logger.warning("The worker missed a heartbeat: %s", error)

    heartbeat()
    threading.Thread(target=keep_beating, name="heartbeat", daemon=True).start()
    threading.Thread(target=worker.start, name="celery-worker", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        worker_has_left(name)
        graphs.close(_GRACE_SECONDS)


class WhileWorkersLive(beat.Scheduler):  # type: ignore[misc]
    """Keeps no schedule file, and sends nothing that would only pile up in the broker."""

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            with borrowed_connection():
                anyone_there = Worker.objects.alive().exists()
        except DatabaseError as error:
            logger.warning("The scheduler cannot reach the database: %s", error)
            return
        if anyone_there:
            super().apply_entry(entry, producer)


@contextmanager
def running_beat() -> Iterator[None]:
    service = beat.EmbeddedService(app, thread=True, scheduler_cls=WhileWorkersLive)
    service.start()
    try:
        yield
    finally:
        service.service.stop()


def wait_for_a_signal() -> None:
    told_to_stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: told_to_stop.set())
    told_to_stop.wait()


def leave() -> NoReturn:
    """Exit without joining Celery's pool, where a graph may be stuck. Its lease will lapse."""
    sinks.flush()
    sys.stdout.flush()
    logging.shutdown()
    os._exit(0)
