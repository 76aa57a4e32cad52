from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "feedback.learning.transfer"

    def ready(self) -> None:
        from feedback.learning.transfer import uploads

        uploads.register()
