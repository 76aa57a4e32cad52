from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "feedback.access"

    def ready(self) -> None:
        from feedback.access import entries, standing
        from feedback.access.accounts import mailing, resetting
        from feedback.log import registry
        from feedback.work import dispatcher, outbox

        entries.register()
        registry.add_subscriber(standing.refuse_the_departed)
        outbox.add_job_kind(mailing.INVITE_JOB, mailing.send_invitation)
        outbox.add_job_kind(mailing.RESET_JOB, mailing.send_reset)
        dispatcher.add_sweep(resetting.sweep)
