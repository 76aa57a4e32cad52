from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "feedback.transfer"

    def ready(self) -> None:
        from feedback.records.erasure import hooks
        from feedback.transfer import erasure
        from feedback.transfer.importer import jobs
        from feedback.transfer.uploads import actions
        from feedback.work import outbox

        outbox.add_job_kind(actions.WORK_JOB, jobs.work)
        outbox.add_job_kind(actions.TIDY_JOB, actions.tidy)
        hooks.add_eraser(actions.discard_on_erasure)
        hooks.add_eraser(erasure.remember_erased)
