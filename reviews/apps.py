from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        from feedback.domain.actors import RULE
        from feedback.log import registry
        from feedback.routing.dispatching import add_handler
        from reviews import entries, handler, live, rules
        from reviews.actions import closing, outcomes, timers, triage
        from reviews.resume import wakeups

        entries.register()
        registry.add_actor_kind(RULE, rules.rule_names)
        registry.add_subscriber(live.announce_entries)
        registry.add_job_kind(closing.DEADLINE_JOB, closing.meet_deadline)
        registry.add_job_kind(outcomes.OUTCOME_JOB, outcomes.note_later)
        registry.add_job_kind(timers.REMINDER_JOB, timers.remind)
        registry.add_job_kind(timers.ESCALATION_JOB, timers.escalate)
        registry.add_job_kind(triage.LAPSE_JOB, triage.lapse_claim)
        registry.add_sweep(wakeups.sweep)
        add_handler("review", handler.OFFER)
        registry.add_eraser(handler.erase_reviews)
        registry.add_subscriber(handler.notice_verdicts)
        registry.add_job_kind(handler.VERDICT_JOB, handler.follow_verdict)
