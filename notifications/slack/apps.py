from django.apps import AppConfig


class SlackConfig(AppConfig):
    name = "notifications.slack"

    def ready(self) -> None:
        from notifications.channels import add_channel
        from notifications.slack.channel import Slack

        add_channel(Slack())
