import re

from django.apps import AppConfig


class SlackConfig(AppConfig):
    name = "notifications.slack"

    def ready(self) -> None:
        from feedback.access.actions import erasure
        from feedback.access.chats import ChatKind, add_chat_kind
        from feedback.log import registry
        from feedback.log.replay import changes_no_row
        from feedback.records.erasure import hooks
        from feedback.routing.dispatch import add_handler
        from notifications.channels import add_channel
        from notifications.slack import actions, erasing, handler
        from notifications.slack.channel import Slack

        for entry_type in (actions.CONNECTED, actions.DISCONNECTED):
            registry.add_entry_type(entry_type, changes_no_row)
        add_chat_kind(
            ChatKind(
                "slack",
                "Slack",
                re.compile(r"[UW][A-Z0-9]{1,31}"),
                "U012AB3CD",
                re.compile(r"\b[UW][A-Z0-9]{8,}\b"),
            )
        )
        add_channel(Slack())
        add_handler("slack", handler.OFFER)
        hooks.add_eraser(erasing.drop_replies)
        erasure.add_person_eraser(erasing.forget_account)
