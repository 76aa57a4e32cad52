"""Putting jobs in the outbox, and giving failed ones another try."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from feedback.client.errors import NotFound
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission, Via
from feedback.log.models import Entry, Job
from feedback.log.outbox.wakeups import wake
from feedback.log.writing import Log

RUN_TASK = "desk.run_jobs"


def news(entries: Sequence[Entry]) -> list[Entry]:
    """Those that a handler, channel, bus or sink may hear of. An import is only history."""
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
        wake(RUN_TASK, lane_of(kind))
    return job


def enqueue_all(log: Log, kind: str, jobs: Sequence[Job]) -> None:
    """As `enqueue`, in one statement. Each job comes with its `about` and `position`."""
    for job in jobs:
        job.project_id, job.kind, job.due_at = log.actor.project_id, kind, Now()
    if Job.objects.bulk_create(jobs):
        wake(RUN_TASK, lane_of(kind))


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
            wake(RUN_TASK, lane_of(kind))
        return troubled.update(state=Job.State.PENDING, tries=0, due_at=Now(), finished_at=None)


def lane_of(kind: str) -> str:
    return kind.partition(".")[0]
