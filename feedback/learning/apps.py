from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "feedback.learning"

    def ready(self) -> None:
        from feedback.learning import entries, erasure
        from feedback.learning.actions import patterns, recounts
        from feedback.learning.projections import built_in, custom, failures
        from feedback.log import registry
        from feedback.records.erasure import hooks
        from feedback.work import outbox

        entries.register()
        outbox.add_job_kind(patterns.COOLING_JOB, patterns.cool_when_empty)
        outbox.add_job_kind(recounts.UPGRADE_JOB, recounts.upgrade)
        outbox.add_job_kind(custom.FOLD_JOB, custom.fold)
        outbox.add_job_kind(built_in.REBUILD_JOB, built_in.rebuild_in_rounds)
        hooks.add_eraser(erasure.erase_signals)
        hooks.add_eraser(erasure.erase_failures)
        registry.add_rebuilder(built_in.rebuild)
        registry.add_rebuilder(failures.rebuild)
        registry.add_rebuilder(recounts.recount_episodes)
        registry.add_rebuilder(custom.rebuild)
