from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "feedback.access"

    def ready(self) -> None:
        from feedback.access import entries

        entries.register()
