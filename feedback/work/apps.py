from django.apps import AppConfig


class WorkConfig(AppConfig):
    name = "feedback.work"

    def ready(self) -> None:
        from feedback.work import dispatcher, outbox, shredding

        dispatcher.add_kind(outbox.JOBS)
        dispatcher.add_sweep(outbox.sweep)
        outbox.add_job_kind(shredding.SHRED_JOB, shredding.shred_later)
