from django.apps import AppConfig


class EmailConfig(AppConfig):
    name = "notifications.email"

    def ready(self) -> None:
        from feedback.routing.dispatch import add_handler
        from notifications.channels import add_channel
        from notifications.email import channel

        add_channel(channel.EmailChannel())
        add_handler("email", channel.ROUTE_HANDLER)
