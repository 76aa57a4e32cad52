from django.apps import AppConfig
from django.db.backends.signals import connection_created


class LogConfig(AppConfig):
    name = "feedback.log"

    def ready(self) -> None:
        from feedback.db import sqlite
        from feedback.log import actions, erasure, registry
        from feedback.log.models import Project
        from feedback.log.replay import changes_no_row

        registry.add_entry_type(
            "project.created", lambda ledger, entry: ledger.add(Project, **entry.data)
        )
        registry.add_entry_type("project.rebuilt", changes_no_row)
        registry.add_entry_type(actions.EXPORTED, changes_no_row)
        registry.add_entry_type(erasure.PARTLY_ERASED, changes_no_row)
        registry.add_table(Project, owner="pk", unlogged={"created_at"})
        connection_created.connect(sqlite.overwrite_what_is_deleted)
