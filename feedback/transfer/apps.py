from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "feedback.transfer"

    def ready(self) -> None:
        from feedback.records.erasure import hooks
        from feedback.transfer import erasure, uploads
        from feedback.transfer.importer import jobs
        from feedback.work import outbox

        outbox.add_job_kind(uploads.WORK_JOB, jobs.work)
        outbox.add_job_kind(uploads.TIDY_JOB, uploads.tidy)
        hooks.add_eraser(uploads.discard_on_erasure)
        hooks.add_eraser(erasure.remember_erased)
