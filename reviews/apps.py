from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        from django.contrib.auth.signals import user_logged_out

        from feedback.access import queries
        from feedback.access.actions.erasure import add_person_eraser
        from feedback.db import sqlite
        from feedback.domain.actors import RULE
        from feedback.log import registry
        from feedback.records import visibility
        from feedback.records.erasure import hooks
        from feedback.routing.dispatch import add_handler
        from feedback.search import index
        from feedback.work import dispatcher, outbox
        from reviews import attachments, entries, erasure, handler, ownership, search, wakeups
        from reviews.actions import decisions, recounts, signals, timers, triage
        from reviews.policy import quorum
        from reviews.policy.queries import rule_names

        entries.register()
        index.add_corpus(search.REQUESTS)
        index.add_corpus(search.VOTES)
        sqlite.expect_many(self.get_model("Request"))
        visibility.set_ownership(ownership.Ownership())
        hooks.add_hold(erasure.events_to_keep)
        hooks.add_eraser(erasure.add_tombstones, first=True)  # While their messages exist.
        hooks.add_eraser(erasure.erase_drafts)  # While they still name their requests.
        hooks.add_eraser(erasure.close_and_detach)
        hooks.add_erasure_counter(erasure.count_requests)
        hooks.add_eraser(attachments.erase_files)
        hooks.add_erasure_counter(attachments.count_files)
        registry.add_check(attachments.faults_in_files)
        add_person_eraser(erasure.erase_person)
        add_person_eraser(erasure.erase_drafts_of)
        user_logged_out.connect(decisions.discard_on_signing_out)
        queries.add_actor_kind(RULE, rule_names)
        registry.add_forecaster(quorum.watch_shortfalls)
        registry.add_rebuilder(recounts.recount_project)
        outbox.add_job_kind(recounts.RECOUNT_JOB, recounts.run_recount_job)
        outbox.add_job_kind(timers.DEADLINE_JOB, timers.expire)
        outbox.add_job_kind(signals.OUTCOME_JOB, signals.run_signals_job)
        outbox.add_job_kind(timers.REMINDER_JOB, timers.remind)
        outbox.add_job_kind(timers.ESCALATION_JOB, timers.escalate)
        outbox.add_job_kind(triage.LAPSE_JOB, triage.lapse_claim)
        dispatcher.add_kind(wakeups.RESUMES)
        dispatcher.add_sweep(wakeups.sweep)
        add_handler("review", handler.OFFER)
        hooks.add_eraser(handler.erase_reviews)
        outbox.add_job_kind(handler.VERDICT_JOB, handler.follow_verdict)
