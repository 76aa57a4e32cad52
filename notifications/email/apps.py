from django.apps import AppConfig


class EmailConfig(AppConfig):
    name = "notifications.email"

    def ready(self) -> None:
        from notifications.channels import add_channel
        from notifications.email.channel import Email

        add_channel(Email())
