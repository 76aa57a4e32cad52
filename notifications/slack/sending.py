"""Posting messages, and keeping them up to date."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from feedback.contracts import GiveUp, TryLater
from feedback.db.transactions import atomic_write
from notifications.slack import api, pacing
from notifications.slack.credentials import Credentials, credentials_of
from notifications.slack.display.blocks import Message
from notifications.slack.models import Card, Digest

_TOO_RICH = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long"}
_GONE = {"message_not_found", "cant_update_message", "edit_window_closed"}
_AS_WRITTEN = {"parse": "none", "link_names": False}
_NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}


def post(
    project_id: UUID,
    place: str,
    message: Message,
    *,
    thread_ts: str | None = None,
    is_urgent: bool = False,
) -> tuple[str, str]:
    """The new message's channel id and timestamp."""
    app = credentials_of(project_id)
    pacing.take_turn(place, is_urgent=is_urgent)
    try:
        reply = _send(
            app, "chat.postMessage", message, channel=place, thread_ts=thread_ts, **_NO_PREVIEWS
        )
    except TryLater as error:
        if error.seconds:
            pacing.hold(place, error.seconds)
        raise
    return reply["channel"], reply["ts"]


def whisper(project_id: UUID, channel: str, user: str, message: Message) -> None:
    """Tell one person: in the channel if they are in it, or else directly."""
    try:
        _send(credentials_of(project_id), "chat.postEphemeral", message, channel=channel, user=user)
    except api.Refused as error:
        if error.code not in {"user_not_in_channel", "channel_not_found", "not_in_channel"}:
            raise
        post(project_id, user, message)


def whisper_once(
    app: Credentials, channel: str, user: str, message: Message, *, timeout: float
) -> None:
    """Outside the outbox, so a failure is the end of it."""
    with suppress(TryLater, GiveUp):
        _send(app, "chat.postEphemeral", message, channel=channel, user=user, timeout=timeout)


def show(posting: Card | Digest, message: Message, *, is_urgent: bool = False) -> bool:
    """Have a card or digest say this, posting it if it is not there yet. False if nothing went."""
    if not posting.ts:
        channel, ts = post(posting.project_id, posting.place, message, is_urgent=is_urgent)
        _note(posting, channel=channel, ts=ts, shown=message.digest)
        return True
    if posting.shown == message.digest or posting.is_gone:
        return False
    _update(posting, message)
    return not posting.is_gone


def reply_in_thread(posting: Card | Digest, message: Message) -> bool:
    if not posting.ts or posting.is_gone:
        return False
    post(posting.project_id, posting.channel, message, thread_ts=posting.ts)
    return True


def _update(posting: Card | Digest, message: Message) -> None:
    app = credentials_of(posting.project_id)
    # An update that seems to fail may have worked, so until it is done what shows is unknown.
    _note(posting, shown="")
    try:
        _send(app, "chat.update", message, channel=posting.channel, ts=posting.ts)
    except api.Refused as error:
        if error.code not in _GONE:
            raise
        _note(posting, is_gone=True)
    else:
        _note(posting, shown=message.digest)


def _send(app: Credentials, method: str, message: Message, **arguments: Any) -> Any:
    """If Slack will not take the blocks, the text alone still leads to the console."""
    arguments |= {"text": message.text, **_AS_WRITTEN}
    try:
        return api.call(app, method, blocks=message.blocks, **arguments)
    except api.Refused as error:
        if error.code not in _TOO_RICH:
            raise
        return api.call(app, method, blocks=[], **arguments)


def _note(posting: Card | Digest, **changes: Any) -> None:
    with atomic_write():
        type(posting).objects.filter(pk=posting.pk).update(**changes)
    for name, value in changes.items():
        setattr(posting, name, value)
