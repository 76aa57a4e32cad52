from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "feedback.site"

    def ready(self) -> None:
        # Importing it makes it the app that wake-ups are sent through.
        import feedback.site.celery  # noqa: F401
