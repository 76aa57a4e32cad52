from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "feedback.learning"

    def ready(self) -> None:
        from feedback.learning import entries
        from feedback.learning.actions import patterns, removing
        from feedback.learning.projections import ours, theirs
        from feedback.log import registry

        entries.register()
        registry.add_job_kind(patterns.COOLING_JOB, patterns.cool_when_empty)
        registry.add_job_kind(theirs.FOLD_JOB, theirs.fold)
        registry.add_eraser(removing.erase)
        registry.add_rebuilder(ours.rebuild)
        registry.add_rebuilder(theirs.rebuild)
