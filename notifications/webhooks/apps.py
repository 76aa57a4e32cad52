from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "notifications.webhooks"

    def ready(self) -> None:
        from notifications.channels import add_channel
        from notifications.webhooks import entries
        from notifications.webhooks.channel import Webhooks

        entries.register()
        add_channel(Webhooks())
