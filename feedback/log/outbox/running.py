"""Finding the jobs that are ready, and running each under a lease."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Now

from feedback.client.errors import LeaseLost, Unavailable
from feedback.contracts import GiveUp, NotYet, TryLater
from feedback.db.fields import in_seconds
from feedback.db.transactions import atomic_write
from feedback.domain.correlation import labelled
from feedback.domain.retries import back_off
from feedback.extensions.redaction import storable_cause
from feedback.log import registry
from feedback.log.draining import stopping
from feedback.log.live import announce
from feedback.log.models import Job, LeaseQuerySet
from feedback.log.outbox.queueing import RUN_TASK, lane_of
from feedback.log.outbox.wakeups import wake

logger = logging.getLogger(__name__)

MOST_TRIES = 12
_LONGEST_RETRY_AFTER = 3600
#: Jobs whose kinds start alike (`slack.card`, `slack.digest`) are one lane. Each lane has its own
#: few threads, so a service that hangs holds up neither another's jobs nor any graph.
THREADS_PER_LANE = 3
#: How long a thread keeps to one line. Looking for another reads every row that is due.
_TURN_SECONDS = 0.5

_slots: defaultdict[str, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(THREADS_PER_LANE)
)


class NextRound(NotYet):
    """Raised by a job that lives on, after a round that went well. Earlier failures are forgotten.

    Or a year's passing ones would add up, and end it.
    """


def job_group(job_id: UUID) -> str:
    """Hears when a try of the job has ended."""
    return f"job.{job_id}"


def threads_needed() -> int:
    return THREADS_PER_LANE * len(set(map(lane_of, registry.job_kinds)))


def ready() -> LeaseQuerySet[Job]:
    """Jobs that are due, free, and first in their line."""
    return _ready().all()


@cache  # Building it takes longer than running it, and its clock is the database's.
def _ready() -> LeaseQuerySet[Job]:
    pending = Job.objects.filter(state=Job.State.PENDING)
    ahead = pending.filter(
        Q(position__lt=OuterRef("position")) | Q(id__lt=OuterRef("id")),
        position__lte=OuterRef("position"),
        project=OuterRef("project"),
        ordering_key=OuterRef("ordering_key"),
    )
    # A job that is retried goes back ahead of one that may have started meanwhile.
    running = Job.objects.filter(
        lease_ends_at__gt=Now(), project=OuterRef("project"), ordering_key=OuterRef("ordering_key")
    )
    return pending.filter(~Exists(ahead), ~Exists(running), due_at__lte=Now()).unleased()


def sweep() -> None:
    """Wake workers for lost messages, lapsed leases, retries and deadlines."""
    for lane in set(map(lane_of, ready().values_list("kind", flat=True).distinct())):
        wake(RUN_TASK, lane)


def run_lane(lane: str) -> None:
    """Work through a lane's ready jobs, unless it has all of its threads already."""
    if not _slots[lane].acquire(blocking=False):
        return
    try:
        in_lane = ready().filter(kind__startswith=f"{lane}.").order_by("due_at", "id")
        while not stopping.is_set() and (found := list(in_lane.values_list("id", flat=True)[:2])):
            if len(found) > 1:
                wake(RUN_TASK, lane)
            _take_turn(found[0])
    finally:
        _slots[lane].release()


def _take_turn(job_id: UUID | None) -> None:
    ends = time.monotonic() + _TURN_SECONDS
    while job_id is not None and time.monotonic() < ends and not stopping.is_set():
        job_id = run(job_id)


def run(job_id: UUID) -> UUID | None:
    """Do a job, if it is ready and nobody else has it. Returns any that this lets through."""
    with atomic_write():
        if not ready().filter(pk=job_id).grant(tries=F("tries") + 1):
            return None
        job = Job.objects.get(pk=job_id)
    with labelled(job_id=job.id, job_kind=job.kind, project_id=job.project_id, about=job.about):
        return _finish(job, _perform(job))


def _finish(job: Job, changes: dict[str, Any]) -> UUID | None:
    try:
        with atomic_write():
            Job.objects.filter(pk=job.pk).release(job.lease_token, **changes)
            announce(job_group(job.id))
            return _move_up(job) if "finished_at" in changes else None
    except LeaseLost:
        logger.warning("Job %s outlived its lease, and is left to its new holder", job.id)
        return None


def _move_up(finished: Job) -> UUID | None:
    """The next in line is due only from now, or a long line would always be served first."""
    if finished.ordering_key is None:
        return None
    line = Job.objects.filter(
        state=Job.State.PENDING, project=finished.project_id, ordering_key=finished.ordering_key
    )
    first = line.order_by("position", "id").values_list("id", flat=True).first()
    if first and Job.objects.filter(pk=first, due_at__lte=Now()).update(due_at=Now()):
        return first
    return None


def _perform(job: Job) -> dict[str, Any]:
    """Run the job, and say how its row is to change."""
    if job.tries > MOST_TRIES:
        return _failed("Its worker died on every try.")
    try:
        with _renewing(job):
            has_sent = _performer(job.kind)(job)
    except NextRound as pause:
        return {"tries": 0, "last_error": "", "due_at": in_seconds(pause.seconds)}
    except NotYet as pause:
        return {"tries": job.tries - 1, "due_at": in_seconds(pause.seconds)}
    except Exception as error:
        cause = storable_cause(error)
        logger.warning(
            "Job %s (%s) failed on try %d: %s", job.id, job.kind, job.tries, _loggable(error, cause)
        )
        if isinstance(error, GiveUp) or job.tries == MOST_TRIES:
            return _failed(cause)
        asked_for = error.seconds if isinstance(error, TryLater) else None
        seconds = max(back_off(job.tries), min(asked_for or 0, _LONGEST_RETRY_AFTER))
        return {"last_error": cause, "due_at": in_seconds(seconds)}
    logger.info("Job %s (%s) is done", job.id, job.kind)
    return {"state": Job.State.DONE, "has_sent": has_sent, "finished_at": Now()}


def _loggable(error: Exception, cause: str) -> str:
    """The cause may quote an event. On the row it can be erased, and in a collector it cannot."""
    return type(error).__name__ if settings.LOG_FORMAT == "json" else cause


def _performer(kind: str) -> registry.Performer:
    if kind not in registry.job_kinds:
        # Another worker may have it, as while new settings are rolled out.
        cure = "Give every process the same settings."
        raise TryLater(f"This worker's settings name no {lane_of(kind)}. {cure}")
    return registry.job_kinds[kind]


def _failed(cause: str) -> dict[str, Any]:
    return {"state": Job.State.FAILED, "last_error": cause, "finished_at": Now()}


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
