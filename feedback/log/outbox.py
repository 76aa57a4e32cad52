"""The outbox: rows are the truth, and Celery's messages only say that it is time to look."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Now

from feedback.client.errors import LeaseLost, Unavailable, describe_error
from feedback.domain.retries import back_off
from feedback.log import registry
from feedback.log.fields import in_seconds
from feedback.log.models import Job, LeaseQuerySet
from feedback.log.redaction import redact
from feedback.log.transactions import atomic_write
from feedback.log.wakeups import wake
from feedback.log.writing import Log

logger = logging.getLogger(__name__)

RUN_TASK = "desk.run_job"
MOST_TRIES = 12
_MOST_WOKEN_BY_A_SWEEP = 100


def enqueue(
    log: Log,
    kind: str,
    *,
    about: UUID,
    payload: dict[str, Any] | None = None,
    ordering_key: str | None = None,
    due_at: datetime | None = None,
) -> Job:
    """Promise work in the same transaction as the change that calls for it."""
    job = Job.objects.create(
        project_id=log.actor.project_id,
        kind=kind,
        about=about,
        payload=payload or {},
        ordering_key=ordering_key,
        position=log.position,
        due_at=due_at or Now(),
    )
    if due_at is None:
        wake(RUN_TASK, str(job.id))
    return job


def ready() -> LeaseQuerySet[Job]:
    """Jobs that are due, free, and first in their line."""
    pending = Job.objects.filter(state=Job.State.PENDING)
    ahead = pending.filter(
        Q(position__lt=OuterRef("position"))
        | Q(position=OuterRef("position"), id__lt=OuterRef("id")),
        project=OuterRef("project"),
        ordering_key=OuterRef("ordering_key"),
    )
    return pending.filter(~Exists(ahead), due_at__lte=Now()).unleased()


def sweep() -> None:
    """Wake workers for lost messages, lapsed leases, retries and deadlines."""
    for job_id in ready().order_by("due_at").values_list("id", flat=True)[:_MOST_WOKEN_BY_A_SWEEP]:
        wake(RUN_TASK, str(job_id))


def run(job_id: UUID) -> None:
    """Do a job, if it is ready and nobody else has it."""
    with atomic_write():
        if not ready().filter(pk=job_id).grant(tries=F("tries") + 1):
            return
        job = Job.objects.get(pk=job_id)
    changes = _perform(job)
    try:
        with atomic_write():
            Job.objects.filter(pk=job.pk).release(job.lease_token, **changes)
            _wake_next_in_line(job)
    except LeaseLost:
        logger.warning("Job %s outlived its lease, and is left to its new holder", job.id)


def _perform(job: Job) -> dict[str, Any]:
    """Run the job, and say how its row is to change."""
    if job.tries > MOST_TRIES:
        return _failed("Its worker died on every try.")
    try:
        with _renewing(job):
            registry.job_kinds[job.kind](job)
    except Exception as error:
        cause = _storable_cause(error)
        logger.warning("Job %s (%s) failed on try %d: %s", job.id, job.kind, job.tries, cause)
        if job.tries == MOST_TRIES:
            return _failed(cause)
        return {"last_error": cause, "due_at": in_seconds(back_off(job.tries))}
    return {"state": Job.State.DONE, "finished_at": Now()}


def _storable_cause(error: Exception) -> str:
    try:
        return str(redact(describe_error(error)))
    except Unavailable:
        return type(error).__name__


def _failed(cause: str) -> dict[str, Any]:
    return {"state": Job.State.FAILED, "last_error": cause, "finished_at": Now()}


def _wake_next_in_line(job: Job) -> None:
    if job.ordering_key is not None:
        line = ready().filter(project=job.project_id, ordering_key=job.ordering_key)
        for job_id in line.values_list("id", flat=True):
            wake(RUN_TASK, str(job_id))


@contextmanager
def _renewing(job: Job) -> Iterator[None]:
    finished = threading.Event()

    def renew_until_finished() -> None:
        while not finished.wait(settings.LEASE_SECONDS / 3):
            try:
                with atomic_write():
                    Job.objects.filter(pk=job.pk).renew(job.lease_token)
            except LeaseLost:
                return
            except (DatabaseError, Unavailable) as error:
                logger.warning("Job %s could not renew its lease: %s", job.id, error)
            finally:
                connection.close()

    threading.Thread(target=renew_until_finished, name="job-lease", daemon=True).start()
    try:
        yield
    finally:
        finished.set()
