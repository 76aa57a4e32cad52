from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "feedback.access"

    def ready(self) -> None:
        from feedback.access import entries
        from feedback.access.accounts import mailing, resetting
        from feedback.work import dispatcher, outbox

        entries.register()
        outbox.add_job_kind(mailing.INVITE_JOB, mailing.send_invitation)
        outbox.add_job_kind(mailing.RESET_JOB, mailing.send_reset)
        dispatcher.add_sweep(resetting.sweep)
