from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "feedback.learning"

    def ready(self) -> None:
        from feedback.learning import entries
        from feedback.learning.actions import cooling, patterns, recounting, removing
        from feedback.learning.projections import built_in, custom, failures
        from feedback.log import registry
        from feedback.records.erasure import hooks
        from feedback.work import outbox

        entries.register()
        outbox.add_job_kind(patterns.COOLING_JOB, cooling.cool_when_empty)
        outbox.add_job_kind(recounting.UPGRADE_JOB, recounting.upgrade)
        outbox.add_job_kind(custom.FOLD_JOB, custom.fold)
        outbox.add_job_kind(built_in.REBUILD_JOB, built_in.rebuild_in_rounds)
        hooks.add_eraser(removing.erase)
        hooks.add_eraser(failures.erase)
        registry.add_rebuilder(built_in.rebuild)
        registry.add_rebuilder(failures.rebuild)
        registry.add_rebuilder(recounting.recount_episodes)
        registry.add_rebuilder(custom.rebuild)
