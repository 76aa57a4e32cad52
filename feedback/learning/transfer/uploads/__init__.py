"""Imports through the console: checked, then stored on an admin's word, both by a worker."""

from feedback.log import registry


def register() -> None:
    from feedback.learning.transfer.uploads import actions, working

    registry.add_job_kind(actions.WORK_JOB, working.work)
    registry.add_job_kind(actions.TIDY_JOB, actions.tidy)
    registry.add_eraser(actions.discard_on_erasure)
