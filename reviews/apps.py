from django.apps import AppConfig


class ReviewsConfig(AppConfig):
    name = "reviews"

    def ready(self) -> None:
        from feedback.log import registry
        from reviews import entries, live
        from reviews.actions import closing
        from reviews.resume import wakeups

        entries.register()
        registry.add_subscriber(live.announce_entries)
        registry.add_job_kind(closing.DEADLINE_JOB, closing.meet_deadline)
        registry.add_sweep(wakeups.sweep)
