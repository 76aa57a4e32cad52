from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "notifications.webhooks"

    def ready(self) -> None:
        from feedback.routing.dispatch import add_handler
        from notifications.channels import add_channel
        from notifications.webhooks import channel, entries, queries

        entries.register()
        add_channel(channel.WebhookChannel())
        add_handler(queries.HANDLER, channel.ROUTE_HANDLER)
