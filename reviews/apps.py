from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        from django.contrib.auth.signals import user_logged_out

        from feedback.db import sqlite
        from feedback.domain.actors import RULE
        from feedback.log import registry
        from feedback.records import visibility
        from feedback.records.erasure import hooks
        from feedback.routing.dispatching import add_handler
        from feedback.search import index
        from feedback.work import dispatcher, outbox
        from reviews import attachments, entries, handler, ownership, search
        from reviews.actions import drafts, recount, signals, timers, triage
        from reviews.delivery import wakeups
        from reviews.erasing import people, requests
        from reviews.policy import quorum
        from reviews.policy.queries import rule_names

        entries.register()
        index.add_corpus(search.REQUESTS)
        index.add_corpus(search.VOTES)
        sqlite.expect_many(self.get_model("Request"))
        visibility.set_ownership(ownership.Ownership())
        hooks.add_hold(requests.held)
        hooks.add_eraser(requests.add_tombstones, first=True)  # While their messages exist.
        hooks.add_eraser(drafts.erase_drafts)  # While they still name their requests.
        hooks.add_eraser(requests.close_and_detach)
        hooks.add_erasure_counter(requests.count_requests)
        hooks.add_eraser(attachments.erase_files)
        hooks.add_erasure_counter(attachments.count_files)
        registry.add_check(attachments.faults_in_files)
        registry.add_person_eraser(people.erase_person)
        registry.add_person_eraser(drafts.erase_drafts_of)
        user_logged_out.connect(drafts.discard_on_signing_out)
        registry.add_actor_kind(RULE, rule_names)
        registry.add_forecaster(quorum.watch_shortfalls)
        registry.add_rebuilder(recount.recount_project)
        outbox.add_job_kind(recount.RECOUNT_JOB, recount.recount_later)
        outbox.add_job_kind(timers.DEADLINE_JOB, timers.expire)
        outbox.add_job_kind(signals.OUTCOME_JOB, signals.record_later)
        outbox.add_job_kind(timers.REMINDER_JOB, timers.remind)
        outbox.add_job_kind(timers.ESCALATION_JOB, timers.escalate)
        outbox.add_job_kind(triage.LAPSE_JOB, triage.lapse_claim)
        dispatcher.add_kind(wakeups.RESUMES)
        dispatcher.add_sweep(wakeups.sweep)
        add_handler("review", handler.OFFER)
        hooks.add_eraser(handler.erase_reviews)
        outbox.add_job_kind(handler.VERDICT_JOB, handler.follow_verdict)
