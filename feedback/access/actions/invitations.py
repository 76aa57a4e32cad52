"""Inviting members, and making the first admin."""

from django.conf import settings

from feedback.access.accounts import mail
from feedback.access.accounts.credentials import set_password
from feedback.access.accounts.links import issue_link, spend_link
from feedback.access.accounts.throttling import Allowance, charge
from feedback.access.actions.members import add_member
from feedback.access.models import Member, OneTimeLink, User
from feedback.access.queries import may_have_password
from feedback.client.errors import Conflict
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission, Role
from feedback.log.actions import ensure_project
from feedback.log.models import DEFAULT_PROJECT
from feedback.log.writing import writing
from feedback.outbound.mail import can_mail

_INVITATIONS = Allowance("invite", tries=5, minutes=60)


def make_first_admin(secret: str, *, email: str, password: str | None) -> User:
    operator = Actor.operator(ensure_project(DEFAULT_PROJECT).id)
    with atomic_write():
        spend_link(secret)
        user = add_member(email, role=Role.ADMIN, actor=operator).user
    set_password(user, password if may_have_password(user) else None)
    return user


def is_newcomer(user: User) -> bool:
    """Whether they have never signed in. Having no password is not enough: SSO users have none."""
    return not user.has_usable_password() and user.last_login is None


def may_be_invited(member: Member) -> bool:
    """Whether an admin may be shown the link at which this member chooses a password.

    Whoever sees the link can take the account, so the account must be unused and belong to no other
    project. With mail or single sign-on, no admin needs to see a link at all.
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
        mail.cancel_unsent_mail(mail.INVITE_JOB, member)  # From when the desk had mail.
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
        mail.queue_mail(log, mail.INVITE_JOB, member)
