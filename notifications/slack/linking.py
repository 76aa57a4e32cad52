"""Linking one's own Slack account.

A code goes from the console to Slack, and its owner confirms in the console who typed it. So there
is no link that could be sent to a victim, and a code that leaks gives nothing by itself.
"""

import secrets
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.actions import link_chat_account
from feedback.access.models import Member
from feedback.access.secrets import hash_secret
from feedback.client.documents import plain_text
from feedback.client.errors import Conflict
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from notifications.slack.credentials import Sender
from notifications.slack.models import LinkAttempt

LIFETIME = timedelta(minutes=10)


def new_code(member: Member) -> str:
    """It replaces the member's earlier one."""
    code = secrets.token_hex(8)
    fresh = {"code_hash": hash_secret(code), "expires_at": timezone.now() + LIFETIME}
    with atomic_write():
        unused = {"slack_id": "", "slack_name": ""}
        LinkAttempt.objects.update_or_create(member=member, defaults=fresh | unused)
    return code


def is_live(code: str) -> bool:
    return _live().filter(code_hash=hash_secret(code)).exists()


def enter_code(code: str, *, slack_id: str, slack_name: str, sender: Sender) -> Member | None:
    """Whose code it is. Only the first Slack account to type it is put forward."""
    attempts = _live().filter(code_hash=hash_secret(code.lower()), slack_id__in=("", slack_id))
    attempts = attempts.filter(member__project__in=sender.projects)
    with atomic_write():
        attempts.update(slack_id=slack_id, slack_name=plain_text(slack_name, longest=200))
        attempt = attempts.select_related("member__project").first()
    return attempt.member if attempt else None


def awaiting_confirmation(member: Member) -> LinkAttempt | None:
    return _live().filter(member=member).exclude(slack_id="").first()


def confirm(member: Member, slack_id: str, *, actor: Actor) -> None:
    """`slack_id` is the one that the member was shown."""
    attempt = awaiting_confirmation(member)
    if attempt is None or attempt.slack_id != slack_id:
        raise Conflict("That code has run out, or was replaced. Get a new one.")
    link_chat_account("slack", member.id, slack_id, actor=actor)
    forget(member)


def forget(member: Member) -> None:
    with atomic_write():
        LinkAttempt.objects.filter(member=member).delete()


def _live() -> QuerySet[LinkAttempt]:
    return LinkAttempt.objects.filter(expires_at__gt=timezone.now())
