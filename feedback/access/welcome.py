"""What one-time links do, and who may be handed one."""

from feedback.access.actions import add_member
from feedback.access.links import find_link, issue_link, use_link
from feedback.access.models import Member, OneTimeLink, User
from feedback.access.passwords import set_password
from feedback.access.queries import has_admin
from feedback.client.errors import Conflict, NotFound
from feedback.domain.actors import Actor, Permission, Role
from feedback.log.actions import ensure_project
from feedback.log.models import DEFAULT_PROJECT
from feedback.log.transactions import atomic_write

_SPENT = "This link has been used or has expired. Each works once, for a day."


def open_link(secret: str) -> OneTimeLink:
    """The link, if what it is for can still be done."""
    link = find_link(secret)
    if link is None or (link.user and not link.user.is_active):
        raise NotFound(_SPENT)
    if link.purpose == OneTimeLink.Purpose.FIRST_ADMIN and has_admin():
        raise Conflict("This desk has an admin already. Ask them to add you.")
    choosing = link.purpose == OneTimeLink.Purpose.CHOOSE_PASSWORD
    if choosing and link.user and link.user.has_usable_password():
        raise NotFound(_SPENT)
    return link


def spend_link(secret: str) -> None:
    if not use_link(secret):
        raise NotFound(_SPENT)


def make_first_admin(secret: str, *, email: str, password: str) -> User:
    operator = Actor.operator(ensure_project(DEFAULT_PROJECT).id)
    with atomic_write():
        spend_link(secret)
        user = add_member(email, role=Role.ADMIN, actor=operator).user
    set_password(user, password)
    return user


def may_be_invited(member: Member) -> bool:
    """Whoever sees the link can take the account, so it must hold nothing beyond this project."""
    elsewhere = Member.objects.filter(user=member.user_id).exclude(project=member.project_id)
    return member.is_active and not member.user.has_usable_password() and not elsewhere.exists()


def invite(member: Member, *, actor: Actor) -> str | None:
    """A link at which a new member chooses a password, if an admin may see one."""
    actor.require(Permission.MANAGE)
    if not may_be_invited(member):
        return None
    return issue_link(OneTimeLink.Purpose.CHOOSE_PASSWORD, member.user)
