"""Posting messages at a chat's rate of about one a second in each place, and updating them."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from feedback.contracts import NotYet, TryLater
from feedback.db.transactions import atomic_write
from notifications.chat.models import AbstractPace, Posting
from notifications.chat.protocol import Chat, ChatMessage

_BETWEEN_POSTS = timedelta(seconds=1)
#: A chat lets short bursts through. Urgent posts may go further ahead, so they pass the others.
_BURST = timedelta(seconds=2)
_URGENT_BURST = timedelta(seconds=4)
_LONGEST_HOLD_SECONDS = 3600


def post(
    chat: Chat,
    project_id: UUID,
    place: str,
    message: ChatMessage,
    *,
    reply_to: str | None = None,
    is_urgent: bool = False,
) -> tuple[str, str]:
    """Returns the ids of the channel and of the new message. Raises `NotYet` if it is too soon."""
    transport = chat.transport(project_id)
    _take_turn(chat, place, is_urgent=is_urgent)
    try:
        return transport.post(place, message, reply_to=reply_to)
    except TryLater as error:
        if error.seconds:
            _hold(chat, place, error.seconds)
        raise


def show(chat: Chat, posting: Posting, message: ChatMessage, *, is_urgent: bool = False) -> bool:
    """Make a card or a summary say this, by posting or updating it. False if nothing was sent."""
    if not posting.message_id:
        channel, sent = post(chat, posting.project_id, posting.place, message, is_urgent=is_urgent)
        _store(posting, channel=channel, message_id=sent, shown=message.digest)
        return True
    if posting.shown == message.digest or posting.is_gone:
        return False
    transport = chat.transport(posting.project_id)
    # An update that seems to fail may have worked, so until it succeeds, what shows is unknown.
    _store(posting, shown="")
    if transport.update(posting.channel, posting.message_id, message):
        _store(posting, shown=message.digest)
        return True
    _store(posting, is_gone=True)
    return False


def reply_to(chat: Chat, posting: Posting, message: ChatMessage) -> bool:
    """Post in the thread of a card or a summary. False if there is no such thread."""
    if not posting.message_id or posting.is_gone:
        return False
    post(chat, posting.project_id, posting.channel, message, reply_to=posting.message_id)
    return True


def _store(posting: Posting, **changes: Any) -> None:
    for name, value in changes.items():
        setattr(posting, name, value)
    with atomic_write():
        posting.save(update_fields=changes)


def _take_turn(chat: Chat, place: str, *, is_urgent: bool) -> None:
    """Use up one post, or raise `NotYet`. Turns are counted in the database, for all workers."""
    with atomic_write():
        now, pace = timezone.now(), _locked_pace(chat, place)
        early = pace.spent_until - now - (_URGENT_BURST if is_urgent else _BURST)
        if early > timedelta(0):
            raise NotYet(early.total_seconds())
        pace.spent_until = max(pace.spent_until, now) + _BETWEEN_POSTS
        pace.save()


def _hold(chat: Chat, place: str, seconds: float) -> None:
    """Make every post to a place wait out a `Retry-After` that one of them got."""
    wait = timedelta(seconds=min(seconds, _LONGEST_HOLD_SECONDS))
    with atomic_write():
        pace = _locked_pace(chat, place)
        pace.spent_until = max(pace.spent_until, timezone.now() + wait + _URGENT_BURST)
        pace.save()


def _locked_pace(chat: Chat, place: str) -> AbstractPace:
    paces = chat.tables.paces.select_for_update()
    pace: AbstractPace = paces.get_or_create({"spent_until": timezone.now()}, place=place)[0]
    return pace
