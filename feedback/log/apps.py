from django.apps import AppConfig


class LogConfig(AppConfig):
    name = "feedback.log"

    def ready(self) -> None:
        from feedback.log import outbox, registry
        from feedback.log.models import Project

        registry.add_entry_type(
            "project.created", lambda ledger, entry: ledger.add(Project, **entry.data)
        )
        registry.add_table(Project, owner="pk", unlogged={"created_at"})
        registry.add_sweep(outbox.sweep)
