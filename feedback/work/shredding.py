"""Removing erased text from SQLite's write-ahead log."""

from uuid import UUID

from feedback.contracts import NotYet
from feedback.db.sqlite import empty_write_ahead_log
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.work import outbox
from feedback.work.models import Job

SHRED_JOB = "erasure.shred"


def shred(project_id: UUID) -> None:
    """Leave nothing of what was erased in SQLite's write-ahead log: now, or once readers let us."""
    if not empty_write_ahead_log():
        with writing(Actor.system(project_id)) as log:
            outbox.enqueue(log, SHRED_JOB, about=project_id)


def shred_later(job: Job) -> None:
    if not empty_write_ahead_log():
        raise NotYet(5)
