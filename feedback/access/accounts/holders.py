"""Which admins have had a way into someone else's account, as the log tells it."""

from datetime import datetime
from enum import StrEnum

from feedback.access.models import Member
from feedback.domain.actors import Via
from feedback.log.models import Entry
from feedback.log.replay import Change


class Link(StrEnum):
    #: The holder was shown the link at which the account's password is chosen.
    INVITATION = "invitation"
    #: The holder said which Slack account acts as the member.
    SLACK = "slack"


def holders_of(member: Member, *, via: str, at: datetime) -> dict[str, Link]:
    """Those who could have acted as a member at some time, and in that way. They are by actor."""
    holders = dict.fromkeys(_shown_invitations(member, at), Link.INVITATION)
    if via == Via.SLACK and (linker := _slack_linker(member, at)):
        holders.setdefault(linker, Link.SLACK)
    holders.pop(member.actor_id, None)
    return holders


def _shown_invitations(member: Member, at: datetime) -> list[str]:
    """One password opens all of a person's projects, so a link from any of them counts."""
    theirs = Member.objects.filter(user=member.user_id).values("pk")
    shown = Entry.objects.filter(about__in=theirs, type="member.link_shown", occurred_at__lte=at)
    actors = shown.filter(actor__startswith="member:").values_list("actor", flat=True)
    admins = [actor.removeprefix("member:") for actor in actors]
    users = Member.objects.filter(pk__in=admins).values("user")
    return [m.actor_id for m in Member.objects.filter(project=member.project_id, user__in=users)]


def _slack_linker(member: Member, at: datetime) -> str | None:
    changes = Entry.objects.filter(about=member.id, type="member.changed", occurred_at__lte=at)
    for entry in changes.select_related("content").order_by("-position"):
        if "slack_id" in Change.of(entry).data:
            return entry.actor if entry.actor.startswith("member:") else None
    return None
