from django.apps import AppConfig


class SlackConfig(AppConfig):
    name = "notifications.slack"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.routing.dispatching import add_handler
        from notifications.channels import add_channel
        from notifications.slack import erasing, handler
        from notifications.slack.channel import Slack

        add_channel(Slack())
        add_handler("slack", handler.OFFER)
        registry.add_eraser(erasing.drop_replies)
        registry.add_person_eraser(erasing.forget_account)
