from django.apps import AppConfig


class RecordsConfig(AppConfig):
    name = "feedback.records"

    def ready(self) -> None:
        from feedback.records import entries

        entries.register()
