from django.apps import AppConfig


class RecordsConfig(AppConfig):
    name = "feedback.records"

    def ready(self) -> None:
        from feedback.log import planning, registry
        from feedback.records import entries
        from feedback.records.following.news import announce_entries

        entries.register()
        planning.expect_many(self.get_model("Event"))
        registry.add_subscriber(announce_entries)
