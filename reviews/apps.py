from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        from feedback.domain.actors import RULE
        from feedback.log import registry
        from reviews import entries, live, rules
        from reviews.actions import closing, timers, triage
        from reviews.resume import wakeups

        entries.register()
        registry.add_actor_kind(RULE, rules.rule_names)
        registry.add_subscriber(live.announce_entries)
        registry.add_job_kind(closing.DEADLINE_JOB, closing.meet_deadline)
        registry.add_job_kind(timers.REMINDER_JOB, timers.remind)
        registry.add_job_kind(timers.ESCALATION_JOB, timers.escalate)
        registry.add_job_kind(triage.LAPSE_JOB, triage.lapse_claim)
        registry.add_sweep(wakeups.sweep)
