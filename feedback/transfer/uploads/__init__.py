"""Imports through the console: checked, then stored on an admin's word, both by a worker."""

from feedback.records.erasure import hooks
from feedback.work import outbox


def register() -> None:
    from feedback.transfer.importer import jobs
    from feedback.transfer.uploads import actions

    outbox.add_job_kind(actions.WORK_JOB, jobs.work)
    outbox.add_job_kind(actions.TIDY_JOB, actions.tidy)
    hooks.add_eraser(actions.discard_on_erasure)
