from django.apps import AppConfig


class ServersConfig(AppConfig):
    name = "reviews.servers"

    def ready(self) -> None:
        from feedback.log import registry
        from reviews.servers import entries, erasing, wakeups

        entries.register()
        registry.add_sweep(wakeups.sweep)
        registry.add_eraser(erasing.forget_listing)
