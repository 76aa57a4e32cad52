from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "feedback.learning.transfer"

    def ready(self) -> None:
        from feedback.learning.transfer import uploads
        from feedback.learning.transfer.importing.erasing import remember_erased
        from feedback.log import registry

        uploads.register()
        registry.add_eraser(remember_erased)
