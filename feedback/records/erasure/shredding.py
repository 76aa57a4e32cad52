"""Removing erased text from SQLite's write-ahead log."""

from uuid import UUID

from feedback.db.sqlite import empty_write_ahead_log
from feedback.domain.actors import Actor
from feedback.log import outbox
from feedback.log.models import Job
from feedback.log.writing import writing

SHRED_JOB = "erasure.shred"


def shred(project_id: UUID) -> None:
    """Leave nothing of what was erased in SQLite's write-ahead log: now, or once readers let us."""
    if not empty_write_ahead_log():
        with writing(Actor.system(project_id)) as log:
            outbox.enqueue(log, SHRED_JOB, about=project_id)


def shred_later(job: Job) -> None:
    if not empty_write_ahead_log():
        raise outbox.NotYet(5)
