from django.apps import AppConfig


class EmailConfig(AppConfig):
    name = "notifications.email"

    def ready(self) -> None:
        from feedback.routing.dispatch import add_handler
        from notifications.channels import add_channel
        from notifications.email import channel
        from notifications.email.channel import EmailChannel

        add_channel(EmailChannel())
        add_handler("email", channel.ROUTE_HANDLER)
