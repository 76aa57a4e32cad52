from django.apps import AppConfig


class RecordsConfig(AppConfig):
    name = "feedback.records"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.records import entries
        from feedback.records.following.news import announce_entries

        entries.register()
        registry.add_subscriber(announce_entries)
