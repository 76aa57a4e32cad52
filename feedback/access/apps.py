from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "feedback.access"

    def ready(self) -> None:
        from feedback.access import entries
        from feedback.access.accounts import mail
        from feedback.work import dispatcher, outbox

        entries.register()
        outbox.add_job_kind(mail.INVITE_JOB, mail.send_invitation)
        outbox.add_job_kind(mail.RESET_JOB, mail.send_reset)
        dispatcher.add_sweep(mail.queue_resets)
