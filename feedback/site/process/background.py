"""Celery's worker and beat, each in a thread. Embedded or scaled, this is what runs."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from celery import beat
from django.conf import settings
from django.db import Error
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from feedback.client.errors import Misconfigured, Unavailable
from feedback.client.frameworks import Target
from feedback.db.transactions import atomic_write, borrowed_connection
from feedback.site.celery import app
from feedback.site.models import Scheduler
from feedback.site.process import shutdown, startup
from feedback.work import draining
from feedback.work.dispatcher import threads_needed, worker_has_left, worker_is_here
from feedback.work.models import Presence, Worker

logger = logging.getLogger(__name__)

#: Threads for the scheduled tasks. Cleaning up, purging the index and asking the identity provider
#: can each keep one busy.
_THREADS_FOR_SWEEPS = 4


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
def running_worker(targets: Sequence[Target]) -> Iterator[None]:
    name = _process_name()
    with startup.loading_without_gc():
        graphs: Graphs = import_string("reviews.delivery.worker.WorkerGraphs")(targets, name)
    app.loader.import_default_modules()
    task_queues = [settings.TASK_QUEUE, *graphs.task_queues]
    worker = app.WorkController(
        hostname=f"desk@{name}",
        queues=task_queues,
        pool_cls="threads",
        concurrency=_THREADS_FOR_SWEEPS + threads_needed(),
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )

    def heartbeat() -> None:
        worker_is_here(name)
        graphs.heartbeat()

    def drain() -> None:
        for task_queue in task_queues:  # So that other workers get the wake-ups.
            worker.consumer.call_soon(worker.consumer.cancel_task_queue, task_queue)
        with _despite_the_database("The worker could not sign off"):
            worker_has_left(name)
        with _despite_the_database("The graphs could not sign off"):
            graphs.close(shutdown.seconds_left())
        if not draining.wait_until_idle(shutdown.deadline()):
            logger.warning("Unfinished work is left to the next worker")

    with _present(heartbeat, then=drain):
        threading.Thread(target=worker.start, name="celery-worker", daemon=True).start()
        yield


class BeatScheduler(beat.Scheduler):  # type: ignore[misc]
    """Keeps no schedule file, and sends nothing that would only pile up in the broker."""

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            with borrowed_connection():
                anyone_there = Worker.objects.alive().exists()
        except Error as error:
            logger.warning("The scheduler cannot reach the database: %s", error)
            return
        if anyone_there:
            super().apply_entry(entry, producer)


@contextmanager
def running_beat() -> Iterator[None]:
    service = beat.EmbeddedService(app, thread=True, scheduler_cls=BeatScheduler)
    name = _process_name()

    def heartbeat() -> None:
        with atomic_write():
            Scheduler.objects.update_or_create(name=name, defaults={"seen_at": Now()})
            Scheduler.objects.long_gone().delete()

    def sign_off() -> None:
        service.service.stop()
        with _despite_the_database("The scheduler could not sign off"), atomic_write():
            Scheduler.objects.filter(name=name).delete()

    with _present(heartbeat, then=sign_off):
        service.start()
        yield


@contextmanager
def _present(heartbeat: Callable[[], None], *, then: Callable[[], None]) -> Iterator[None]:
    """Send heartbeats. `then` runs at the signal to stop, while the server is still finishing."""

    def keep_beating() -> None:
        while not draining.stopping.wait(Presence.HEARTBEAT_SECONDS):
            with _despite_the_database("This process missed a heartbeat"):
                heartbeat()
        then()

    with borrowed_connection():
        heartbeat()
    thread = threading.Thread(target=keep_beating, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        draining.stopping.set()
        thread.join()


@contextmanager
def _despite_the_database(what_failed: str) -> Iterator[None]:
    try:
        with borrowed_connection():
            yield
    except (Error, Unavailable) as error:
        logger.warning("%s: %s", what_failed, error)


def _process_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
