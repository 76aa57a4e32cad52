"""Adding, changing, deactivating and locking out members."""

import re
from uuid import UUID

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import QuerySet

from feedback.access.accounts.credentials import set_password
from feedback.access.actions.keys import revoke
from feedback.access.guards import require_active_actor
from feedback.access.models import Member, OneTimeLink, ProviderSession, User
from feedback.access.queries import active_members
from feedback.client.errors import Conflict, Invalid, NotFound
from feedback.domain.actors import OPERATOR, Actor, Permission, Role
from feedback.log.models import Entry
from feedback.log.writing import Log, writing

_SLACK_USER_ID = re.compile(r"[UW][A-Z0-9]{1,31}")


def clean_email(email: str, field: str = "email") -> str:
    email = email.strip().lower()
    try:
        validate_email(email)
    except ValidationError:
        raise Invalid.field(field, "must be an email address") from None
    if len(email) > 254:
        raise Invalid.field(field, "must be at most 254 characters")
    return email


def add_member(email: str, *, role: Role, slack_id: str | None = None, actor: Actor) -> Member:
    """Give a person a role, adding them to the project or bringing them back if need be."""
    actor.require(Permission.MANAGE)
    email = clean_email(email)
    with writing(actor) as log:
        members = Member.objects.filter(project=actor.project_id)
        _check_slack_id(slack_id, others=members.exclude(email=email))
        user, _ = User.objects.get_or_create(
            email=email, defaults={"password": make_password(None)}
        )
        if member := members.filter(email=email).first():
            slack_id = slack_id or member.slack_id
            _change(log, member, role=role, is_active=True, slack_id=slack_id, user_id=user.id)
            return member
        if actor.id != OPERATOR and Member.objects.filter(user=user).exists():
            # Addresses are not verified, so whoever invited it there may hold the account.
            raise Invalid.field(
                "email", "has an account from another project, so the operator must run `adduser`"
            )
        # Another project's admin may have seen one, and it would now open this project too.
        OneTimeLink.objects.filter(user=user, purpose=OneTimeLink.Purpose.CHOOSE_PASSWORD).delete()
        member = members.create(
            project_id=actor.project_id,
            user=user,
            email=email,
            role=role,
            slack_id=slack_id,
            created_at=log.now,
        )
        facts = {"id": member.id, "user_id": user.id, "role": role}
        content = {"email": email, "slack_id": slack_id}
        log.append("member.added", about=member.id, facts=facts, content=content)
    return member


def link_slack(member_id: UUID, slack_id: str | None, *, actor: Actor) -> Member:
    """Say which Slack account acts as a member. Whoever links their own has shown it is theirs."""
    if actor.id != f"member:{member_id}":
        actor.require(Permission.MANAGE)
    with writing(actor) as log:
        members = Member.objects.filter(project=actor.project_id)
        member = members.filter(pk=member_id).first()
        if member is None:
            raise NotFound(f"There is no member {member_id}.")
        _check_slack_id(slack_id, others=members.exclude(pk=member_id))
        _change(log, member, slack_id=slack_id)
    return member


def _check_slack_id(slack_id: str | None, *, others: QuerySet[Member]) -> None:
    if slack_id is not None and not _SLACK_USER_ID.fullmatch(slack_id):
        raise Invalid.field("slack_id", "must be a Slack member id, such as U012AB3CD")
    if slack_id and others.filter(slack_id=slack_id).exists():
        raise Conflict(f"Another member is already linked to the Slack id {slack_id}.")


def deactivate_member(member_id: UUID, *, actor: Actor) -> Member:
    """Take away a person's access to the project, their tokens included."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        member = Member.objects.filter(project=actor.project_id, pk=member_id).first()
        if member is None:
            raise NotFound(f"There is no member {member_id}.")
        _change(log, member, is_active=False)
        for token in member.key_set.filter(revoked_at=None):
            revoke(log, token)
    return member


def _change(log: Log, member: Member, **wanted: object) -> None:
    changes = {name: value for name, value in wanted.items() if getattr(member, name) != value}
    if not changes:
        return
    require_active_actor(log.actor)
    admins = Member.objects.filter(project=member.project_id, role=Role.ADMIN, is_active=True)
    was_admin = admins.filter(pk=member.pk).exists()
    for name, value in changes.items():
        setattr(member, name, value)
    member.save(update_fields=changes)
    if was_admin and not admins.exists() and log.actor.id != OPERATOR:
        raise Conflict("A project needs an admin. Make someone else an admin first.")
    if was_admin and not admins.filter(pk=member.pk).exists():
        end_links_shown_to(member)
    if "is_active" in changes:
        _clear_unless_active_elsewhere(member)
    content = {"slack_id": changes.pop("slack_id")} if "slack_id" in changes else {}
    log.append(
        "member.changed", about=member.id, facts={"id": member.id, **changes}, content=content
    )


def end_links_shown_to(admin: Member) -> None:
    """Whoever was shown an invitation could use it, and so come back under another name."""
    members = Member.objects.filter(project=admin.project_id)
    shown = Entry.objects.filter(about__in=members.values("pk"), type="member.link_shown")
    last_shown_to = dict(shown.order_by("position").values_list("about", "actor"))
    invited = [about for about, actor in last_shown_to.items() if actor == admin.actor_id]
    users = members.filter(pk__in=invited).values("user")
    OneTimeLink.objects.filter(user__in=users, purpose=OneTimeLink.Purpose.CHOOSE_PASSWORD).delete()


def _clear_unless_active_elsewhere(member: Member) -> None:
    """No link from before opens the account again, and the desk holds no leaver's refresh token."""
    if not active_members().filter(user=member.user_id).exclude(pk=member.pk).exists():
        OneTimeLink.objects.filter(user=member.user_id).delete()
        ProviderSession.objects.filter(user=member.user_id).drop_tokens()


def lock_account(user: User) -> None:
    """End every way in that an intruder could have made: with a session, they can make them all."""
    set_password(user, None)
    for member in Member.objects.filter(user=user):
        operator = Actor.operator(member.project_id)
        with writing(operator) as log:
            for token in member.key_set.filter(revoked_at=None):
                revoke(log, token)
            end_links_shown_to(member)
            log.append("member.locked", about=member.id, facts={"id": member.id})
        link_slack(member.id, None, actor=operator)
