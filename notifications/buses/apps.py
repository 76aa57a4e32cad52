from django.apps import AppConfig


class BusesConfig(AppConfig):
    name = "notifications.buses"

    def ready(self) -> None:
        from feedback.log import registry
        from notifications.buses import publishing

        registry.add_eraser(publishing.erase_errors)
        publishing.register()
