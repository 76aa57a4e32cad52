"""The outbox: jobs that a commit promised, each run at least once under a lease."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from feedback.client.errors import LeaseLost, NotFound, Unavailable
from feedback.contracts import GiveUp, NotYet, TryLater
from feedback.db.fields import in_seconds
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission, Via
from feedback.domain.correlation import labelled
from feedback.domain.retries import back_off
from feedback.extensions.redaction import storable_cause
from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.work.dispatcher import WorkKind, wake
from feedback.work.draining import stopping
from feedback.work.live import announce
from feedback.work.models import Job, LeaseQuerySet

logger = logging.getLogger(__name__)

MOST_TRIES = 12
_LONGEST_RETRY_AFTER = 3600
#: Jobs whose kinds start alike (`slack.card`, `slack.digest`) are one lane. Each lane has its own
#: few threads, so a service that hangs holds up neither another's jobs nor any graph.
THREADS_PER_LANE = 3
#: How long a thread stays with one ordering key. Finding another key reads every row that is due.
_TURN_SECONDS = 0.5

type Performer = Callable[[Job], bool | None]
job_kinds: dict[str, Performer] = {}

JOBS = WorkKind(
    "jobs",
    "feedback.work.outbox.take_one",
    threads_per_lane=THREADS_PER_LANE,
    count_lanes=lambda: len(set(map(lane_of, job_kinds))),
)


def news(entries: Sequence[Entry]) -> list[Entry]:
    """The entries that handlers, channels, buses and sinks are told of. Imports are left out."""
    return [entry for entry in entries if entry.via != Via.IMPORT]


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
        wake(JOBS, lane_of(kind))
    return job


def enqueue_all(log: Log, kind: str, jobs: Sequence[Job]) -> None:
    """As `enqueue`, in one statement. Each job comes with its `about` and `position`."""
    for job in jobs:
        job.project_id, job.kind, job.due_at = log.actor.project_id, kind, Now()
    if Job.objects.bulk_create(jobs):
        wake(JOBS, lane_of(kind))


def retry(job_id: UUID, *, actor: Actor) -> None:
    """Give a job that failed, or is backing off, a fresh set of tries under the same id."""
    job = Job.objects.filter(project=actor.project_id, pk=job_id)
    if not retry_all(job, actor=actor) and not job.exists():
        raise NotFound(f"There is no outbox row {job_id}.")


def retry_all(jobs: QuerySet[Job], *, actor: Actor) -> int:
    actor.require(Permission.MANAGE)
    chosen = Job.objects.filter(Job.HAS_ERROR, project=actor.project_id, pk__in=jobs.values("pk"))
    troubled = chosen.exclude(state=Job.State.DONE).unleased()
    with atomic_write():
        for kind in troubled.values_list("kind", flat=True).distinct():
            wake(JOBS, lane_of(kind))
        return troubled.update(state=Job.State.PENDING, tries=0, due_at=Now(), finished_at=None)


def lane_of(kind: str) -> str:
    return kind.partition(".")[0]


class NextRound(NotYet):
    """Raised by a recurring job, after a round that went well. It resets the job's tries.

    Otherwise the passing failures of a whole year would add up, and end the job.
    """


def job_group(job_id: UUID) -> str:
    """The group of listeners that is told when a try of the job has ended."""
    return f"job.{job_id}"


def ready() -> LeaseQuerySet[Job]:
    """The jobs that are due, not leased, and first among those with their ordering key."""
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
        wake(JOBS, lane)


def take_one(lane: str) -> bool:
    """Run a lane's next job, and briefly more with its ordering key. False if none is ready."""
    in_lane = ready().filter(kind__startswith=f"{lane}.").order_by("due_at", "id")
    found = list(in_lane.values_list("id", flat=True)[:2])
    if len(found) > 1:
        wake(JOBS, lane)
    if found:
        _take_turn(found[0])
    return bool(found)


def _take_turn(job_id: UUID | None) -> None:
    ends = time.monotonic() + _TURN_SECONDS
    while job_id is not None and time.monotonic() < ends and not stopping.is_set():
        job_id = run(job_id)


def run(job_id: UUID) -> UUID | None:
    """Do a job, if it is ready and not leased. Return the id of the job that waited for it."""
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
    """Make the key's next job due from now, or a key with many jobs would always go first."""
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
    """The cause may quote an event. Erasure reaches the job's row, but not a log collector."""
    return type(error).__name__ if settings.LOG_FORMAT == "json" else cause


def _performer(kind: str) -> Performer:
    if kind not in job_kinds:
        # Another worker may have it, as while new settings are rolled out.
        cure = "Give every process the same settings."
        raise TryLater(f"This worker's settings name no {lane_of(kind)}. {cure}")
    return job_kinds[kind]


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


def add_job_kind(kind: str, perform: Performer) -> None:
    """The function of a job that sends a message returns whether one went."""
    job_kinds[kind] = perform
