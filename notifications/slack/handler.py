"""The handler `slack`."""

import re
from uuid import UUID

from feedback.client.wire.requests import Priority
from feedback.contracts import GiveUp, Notification
from feedback.log.models import Project
from feedback.routing.handlers import RouteHandler
from notifications.handler import NotifyHandler, Summarised
from notifications.slack import digests, sending
from notifications.slack.credentials import is_connected
from notifications.slack.display.notes import note
from notifications.slack.places import CHANNEL_NAME, check_may_post, usual_channel


class SlackNotes:
    label = "Slack"
    topics = ()

    def send(self, notification: Notification) -> None:
        project = Project.objects.get(slug=notification.project)
        place, is_urgent = _place(project, notification.to), _is_urgent(notification)
        if not is_urgent and digests.gathers_event(project.id, place, notification.id):
            raise Summarised
        message = note(f"{notification.title}\n{notification.text}", notification.url)
        sending.post(project.id, place, message, is_urgent=is_urgent)


def _is_urgent(notification: Notification) -> bool:
    event = notification.entry.data if notification.entry else {}
    return bool(event.get("metadata", {}).get("priority") == Priority.URGENT)


def _place(project: Project, named: str | None) -> str:
    place = named or usual_channel(project)
    if place is None:
        raise GiveUp("The project has no Slack channel. Name one in the route: slack:CHANNEL.")
    check_may_post(project, place)
    return place


def _check(project_id: UUID, named: str | None) -> None:
    if not is_connected(project_id):
        raise ValueError("needs Slack, which is not set up")
    if named is not None and not re.fullmatch(CHANNEL_NAME, named):
        raise ValueError("must name a Slack channel, as in slack:C0123456789")
    try:
        _place(Project.objects.get(pk=project_id), named)
    except GiveUp as refusal:
        raise ValueError(f"cannot post. {str(refusal).rstrip('.')}") from None


OFFER = RouteHandler(
    NotifyHandler(SlackNotes()), "Posts to this Slack channel, or the usual one.", "CHANNEL", _check
)
