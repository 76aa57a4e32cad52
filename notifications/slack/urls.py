from django.urls import path

from notifications.slack.views import account, events, setup

urlpatterns = [
    path("slack/events", events.events, name="slack_events"),
    path("settings/your-slack/", account.account, name="slack_account"),
    path("settings/channels/slack/", setup.setup, name="slack"),
    path("settings/channels/slack/connect/", setup.connect, name="connect_slack"),
    path("settings/channels/slack/disconnect/", setup.disconnect, name="disconnect_slack"),
    path(
        "settings/channels/slack/members/<uuid:member_id>/", setup.link_member, name="slack_member"
    ),
]
