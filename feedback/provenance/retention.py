"""Deleting old runs that no event names, such as those that never paused."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import batched
from uuid import UUID

from django.utils import timezone

from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.writing import Log, writing
from feedback.provenance.erasing import AT_A_TIME, unneeded
from feedback.provenance.models import Run
from feedback.records.erasure.retention import retention_of
from feedback.work import outbox
from feedback.work.models import Job
from feedback.work.shredding import shred

RETENTION_JOB = "erasure.provenance"

_LOOK_AGAIN_SECONDS = 3600.0


def follow_policy(log: Log, entries: Sequence[Entry]) -> None:
    """One job for each project, which puts itself off for as long as there is a policy."""
    for entry in entries:
        if entry.type == "retention.changed":
            Job.objects.filter(kind=RETENTION_JOB, about=entry.about).delete()
            outbox.enqueue(log, RETENTION_JOB, about=entry.about)


def keep_to_policy(job: Job) -> None:
    if (age := retention_of(job.project_id).erase_after) is not None:
        delete_old_runs(job.project_id, age)
        raise outbox.NextRound(max(min(_LOOK_AGAIN_SECONDS, age), 1))


def delete_old_runs(project_id: UUID, age: float) -> int:
    cutoff = timezone.now() - timedelta(seconds=age)
    old = Run.objects.filter(project=project_id, is_erased=False, received_at__lt=cutoff)
    count = 0
    for some in batched(list(old.values_list("pk", flat=True)), AT_A_TIME):
        if going := unneeded(project_id, old.filter(pk__in=some)):
            with writing(Actor.system(project_id)):
                Run.objects.filter(pk__in=going).delete()
            count += len(going)
    if count:
        shred(project_id)
    return count
