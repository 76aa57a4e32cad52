from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "feedback.site"

    def ready(self) -> None:
        # Importing the Celery app makes it the default, through which wake-ups are sent.
        import feedback.site.celery  # noqa: F401
