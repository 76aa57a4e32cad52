"""Which admins have had a way into someone else's account, according to the log."""

from datetime import datetime

from feedback.access.chats import chats
from feedback.access.models import Member
from feedback.log.models import Entry
from feedback.log.replay import Change

#: The holder was shown the link at which the account's password is chosen. Any other kind of link
#: is the name of a chat, in which the holder chose the account that acts as the member.
INVITATION_LINK = "invitation"


def holders_of(member: Member, *, via: str, at: datetime) -> dict[str, str]:
    """The admins who could have acted as a member by then: each actor id, with its kind of link."""
    holders = dict.fromkeys(_shown_invitations(member, at), INVITATION_LINK)
    if via in chats and (linker := _chat_linker(member, via, at)):
        holders.setdefault(linker, via)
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


def _chat_linker(member: Member, chat: str, at: datetime) -> str | None:
    changes = Entry.objects.filter(about=member.id, type="member.changed", occurred_at__lte=at)
    for entry in changes.select_related("content").order_by("-position"):
        if chats[chat].id_field in Change.of(entry).data:
            return entry.actor if entry.actor.startswith("member:") else None
    return None
