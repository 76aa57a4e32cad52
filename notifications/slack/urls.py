from django.urls import path

from notifications.chat.views import account_path
from notifications.slack import views
from notifications.slack.chat import SLACK

urlpatterns = [
    path("slack/events", views.events, name="slack_events"),
    account_path(SLACK),
    path("settings/channels/slack/", views.setup, name="slack"),
    path("settings/channels/slack/connect/", views.connect, name="connect_slack"),
    path("settings/channels/slack/disconnect/", views.disconnect, name="disconnect_slack"),
    path(
        "settings/channels/slack/members/<uuid:member_id>/", views.link_member, name="slack_member"
    ),
]
