"""What one-time links do, and who may be handed one."""

from django.conf import settings

from feedback.access.accounts import mailing
from feedback.access.accounts.links import find_link, issue_link, use_link
from feedback.access.accounts.passwords import set_password
from feedback.access.accounts.throttling import Allowance, charge
from feedback.access.actions import add_member
from feedback.access.models import Member, OneTimeLink, User
from feedback.access.queries import has_admin, may_have_password, memberships
from feedback.client.errors import Conflict, NotFound
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission, Role
from feedback.log.actions import ensure_project
from feedback.log.models import DEFAULT_PROJECT
from feedback.log.writing import writing
from feedback.outbound.mail import can_mail

_SPENT = "This link has been used or has expired, or a newer one has replaced it."
_INVITATIONS = Allowance("invite", tries=5, minutes=60)
SETS_A_PASSWORD = {OneTimeLink.Purpose.CHOOSE_PASSWORD, OneTimeLink.Purpose.RESET_PASSWORD}


def open_link(secret: str) -> OneTimeLink:
    """The link, if what it is for can still be done."""
    link = find_link(secret)
    if link is None or (link.user and not memberships(link.user).exists()):
        raise NotFound(_SPENT)
    if link.purpose == OneTimeLink.Purpose.FIRST_ADMIN and has_admin():
        raise Conflict("This desk has an admin already. Ask them to add you.")
    if link.purpose in SETS_A_PASSWORD and not settings.ALLOWS_PASSWORDS:
        raise Conflict(f"Passwords are off here. Sign in with {settings.OIDC_NAME}.")
    if link.purpose in SETS_A_PASSWORD and link.user and not may_have_password(link.user):
        raise Conflict(f"This account has no password. Sign in with {settings.OIDC_NAME}.")
    choosing = link.purpose == OneTimeLink.Purpose.CHOOSE_PASSWORD
    if choosing and link.user and link.user.has_usable_password():
        raise NotFound(_SPENT)
    return link


def spend_link(secret: str) -> None:
    if not use_link(secret):
        raise NotFound(_SPENT)


def make_first_admin(secret: str, *, email: str, password: str | None) -> User:
    operator = Actor.operator(ensure_project(DEFAULT_PROJECT).id)
    with atomic_write():
        spend_link(secret)
        user = add_member(email, role=Role.ADMIN, actor=operator).user
    set_password(user, password if may_have_password(user) else None)
    return user


def is_newcomer(user: User) -> bool:
    """Someone who signs in through the provider has no password either."""
    return not user.has_usable_password() and user.last_login is None


def may_be_invited(member: Member) -> bool:
    """Whoever sees the link can take the account, so it must be unused, and this project's only.

    Mail and single sign-on each let the person in without an admin's ever holding a link.
    """
    if can_mail() or settings.OIDC_ISSUER:
        return False
    elsewhere = Member.objects.filter(user=member.user_id).exclude(project=member.project_id)
    is_open = settings.ALLOWS_PASSWORDS and member.is_active and is_newcomer(member.user)
    return is_open and not elsewhere.exists()


def invite(member: Member, *, actor: Actor) -> str | None:
    """A link at which a new member chooses a password, if an admin may see one."""
    actor.require(Permission.MANAGE)
    if not may_be_invited(member):
        return None
    with writing(actor) as log:
        mailing.call_off(mailing.INVITE_JOB, member)  # From when the desk had mail.
        log.append("member.link_shown", about=member.id, facts={"id": member.id})
        return issue_link(OneTimeLink.Purpose.CHOOSE_PASSWORD, member.user)


def invite_by_mail(member: Member, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE)
    if not can_mail():
        raise Conflict("This desk sends no mail. Its operator can set FEEDBACK_EMAIL_URL.")
    if not member.is_active:
        raise Conflict(f"{member.email} is deactivated. Add them again first.")
    charge([_INVITATIONS.of(member.id)])
    with writing(actor) as log:
        mailing.queue_mail(log, mailing.INVITE_JOB, member)
