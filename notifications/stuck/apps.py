from django.apps import AppConfig


class StuckConfig(AppConfig):
    name = "notifications.stuck"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.log.replay import changes_no_row
        from feedback.work import dispatcher
        from notifications.stuck import alerts, queries

        registry.add_entry_type(queries.STUCK_ENTRY, changes_no_row)
        dispatcher.add_sweep(alerts.sweep)
