"""Telling Celery that there is work. A wake-up may be lost: the next sweep sends another."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from feedback.db.transactions import atomic_write
from feedback.log.models import Worker

logger = logging.getLogger(__name__)

# Sent from a thread of their own, so that a broker that is down delays no request.
_sender = ThreadPoolExecutor(max_workers=1, thread_name_prefix="wake-ups")
_unsent: set[tuple[str, tuple[str, ...], str]] = set()
_worker_is_in_this_process = False


def wake(task: str, *args: str, task_queue: str | None = None) -> None:
    """Send a task once the current transaction commits.

    Whoever names a task queue has checked that it has a live worker.
    """
    if _worker_is_in_this_process or (
        settings.BROKER_URL and (task_queue or Worker.objects.alive().exists())
    ):
        transaction.on_commit(partial(_queue, task, args, task_queue or settings.TASK_QUEUE))


def _queue(task: str, args: tuple[str, ...], task_queue: str) -> None:
    if (task, args, task_queue) not in _unsent:
        _unsent.add((task, args, task_queue))
        _sender.submit(_send, task, args, task_queue)


def _send(task: str, args: tuple[str, ...], task_queue: str) -> None:
    _unsent.discard((task, args, task_queue))
    try:
        current_app.send_task(
            task, args, queue=task_queue, expires=settings.WAKEUP_SECONDS, retry=False
        )
    except Exception as error:
        logger.warning("The broker did not take a wake-up; the sweep will repeat it: %s", error)


def worker_is_here(name: str) -> None:
    """Called by a worker as it starts, and every few seconds after."""
    global _worker_is_in_this_process
    _worker_is_in_this_process = True
    with atomic_write():
        Worker.objects.update_or_create(name=name, defaults={"seen_at": Now()})
        Worker.objects.long_gone().delete()


def worker_has_left(name: str) -> None:
    global _worker_is_in_this_process
    _worker_is_in_this_process = False
    with atomic_write():
        Worker.objects.filter(name=name).delete()
