from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "notifications"

    def ready(self) -> None:
        from feedback.log import registry
        from notifications import custom, pruning

        registry.add_sweep(pruning.sweep)
        custom.register()
