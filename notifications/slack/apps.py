from django.apps import AppConfig


class SlackConfig(AppConfig):
    name = "notifications.slack"

    def ready(self) -> None:
        from feedback.log import registry
        from feedback.log.replay import changes_no_row
        from notifications.chat.channel import add_chat
        from notifications.slack import actions
        from notifications.slack.chat import SLACK

        for entry_type in (actions.CONNECTED, actions.DISCONNECTED):
            registry.add_entry_type(entry_type, changes_no_row)
        add_chat(SLACK)
