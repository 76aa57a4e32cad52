from django.apps import AppConfig


class BusesConfig(AppConfig):
    name = "notifications.buses"

    def ready(self) -> None:
        from feedback.records.erasure import hooks
        from notifications.buses import publishing

        hooks.add_eraser(publishing.erase_errors)
        publishing.register()
