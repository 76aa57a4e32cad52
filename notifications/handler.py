"""Channels as handlers: a route that names a channel sends it a notification of the event."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import close_old_connections

from feedback.client.documents import compact, plain_text
from feedback.client.wire.events import FeedbackCategory, FeedbackEvent
from feedback.contracts import Channel, FeedbackHandlerResult, HandlerContext, Notification
from feedback.extensions import time_limits
from feedback.log import publishing
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.routing.handlers import Sent, event_url
from notifications.stuck.queries import STUCK_ENTRY, heading_for
from reviews.models import Request
from reviews.presentation.text import spelled_out

_MOST_LINES = 8
_LONGEST_LINE = 300
_ALERT_FIELDS = ("summary", "title", "graph", "cause", "next_step")
_OTHER_FIELDS = ("title", "state", "resolution", "reason")


class Summarised(Exception):
    """Raised by a channel that counted a notification in a summary, instead of sending it."""


@dataclass(frozen=True)
class NotifyHandler:
    channel: Channel

    def handle(self, feedback: FeedbackEvent, context: HandlerContext) -> FeedbackHandlerResult:
        """Telling someone is not yet handling it, so the event stays where it is."""
        entries = Entry.objects.filter(about=feedback.feedback_id, type="feedback.received")
        change = Change.of(entries.select_related("content").get())
        told = notification_of(change, context.id, project=context.project, to=context.argument)
        close_old_connections()  # If the channel hangs, it must not hold a pooled connection.
        try:
            time_limits.awaited(f"channel-{context.handler}", self.channel.send(told))
        except Summarised:
            said = f"Counted in a summary, since many were going to {self.channel.label} at once."
            return FeedbackHandlerResult(False, said)
        return Sent(False, f"Sent by {self.channel.label}.")


def notification_of(change: Change, send_id: UUID, *, project: str, to: str | None) -> Notification:
    entry = publishing.as_wire(change)
    return Notification(
        id=send_id,
        project=project,
        title=_title(change),
        text="\n".join(map(_one_line, islice(_lines(change), _MOST_LINES))),
        url=_url(change, project),
        to=to,
        entry=entry,
    )


def _title(change: Change) -> str:
    """Anyone can coin a category, so only a known category may go in the title."""
    if change.type == STUCK_ENTRY:
        return heading_for([(change.data["reason"], change.data["count"])])
    if change.type != "feedback.received":
        return change.type.replace(".", " ").replace("_", " ").capitalize()
    category = change.data["category"]
    is_known = category in list(FeedbackCategory)
    return f"New feedback: {category.replace('_', ' ')}" if is_known else "New feedback"


def _lines(change: Change) -> Iterator[str]:
    data = change.data
    if change.type == "feedback.received":
        target = data["target"]
        yield f"{data['category']} from {data['source']} on {target['type']} {target['id']}"
        yield from (f"{name}: {_text(value)}" for name, value in data.get("payload", {}).items())
    else:
        names = _ALERT_FIELDS if change.type == STUCK_ENTRY else _OTHER_FIELDS
        yield from (f"{name}: {_text(data[name])}" for name in names if data.get(name))
        if files := data.get("attachments"):
            yield f"attachments: {', '.join(each['name'] for each in files)}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def _one_line(text: str) -> str:
    return " ".join(spelled_out(plain_text(text, longest=_LONGEST_LINE)).split())


def _url(change: Change, project: str) -> str:
    if request_id := change.data.get("request_id"):
        return Request(id=request_id).url
    if "feedback_id" in change.data:
        return event_url(change.about, project)
    return f"{settings.PUBLIC_URL}/?project={project}"
