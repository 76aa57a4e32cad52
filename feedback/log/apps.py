from django.apps import AppConfig
from django.db.backends.signals import connection_created


class LogConfig(AppConfig):
    name = "feedback.log"

    def ready(self) -> None:
        from feedback.log import actions, erasing, outbox, registry
        from feedback.log.models import Project
        from feedback.log.replay import changes_no_row

        registry.add_entry_type(
            "project.created", lambda ledger, entry: ledger.add(Project, **entry.data)
        )
        registry.add_entry_type("project.rebuilt", changes_no_row)
        registry.add_entry_type(actions.EXPORTED, changes_no_row)
        registry.add_entry_type(erasing.PARTLY_ERASED, changes_no_row)
        registry.add_job_kind(erasing.SHRED_JOB, erasing.shred_later)
        registry.add_table(Project, owner="pk", unlogged={"created_at"})
        registry.add_sweep(outbox.sweep)
        connection_created.connect(erasing.overwrite_what_is_deleted)
