from django.apps import AppConfig


class TransferConfig(AppConfig):
    name = "feedback.transfer"

    def ready(self) -> None:
        from feedback.records.erasure import hooks
        from feedback.transfer import uploads
        from feedback.transfer.erasure import remember_erased

        uploads.register()
        hooks.add_eraser(remember_erased)
