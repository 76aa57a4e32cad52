from typing import Any

from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "feedback.transfer"

    def ready(self) -> None:
        from feedback.records.erasure import hooks
        from feedback.transfer import erasure, uploads
        from feedback.work import outbox

        outbox.add_job_kind(uploads.WORK_JOB, _work_on_upload)
        outbox.add_job_kind(uploads.TIDY_JOB, uploads.tidy)
        hooks.add_eraser(uploads.discard_on_erasure)
        hooks.add_eraser(erasure.remember_erased)


def _work_on_upload(job: Any) -> None:
    """`job` is a `Job`, which cannot be imported before the apps are loaded."""
    # Imported here so that chardet, babel and ijson stay unloaded until a file is read.
    from feedback.transfer.importer import jobs

    jobs.work(job)
