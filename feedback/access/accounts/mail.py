"""Invitations and password resets by mail.

A worker makes each link as it sends the mail, so no outbox row holds a link. Asking for a reset
does the same work whether or not the account exists, so its timing reveals nothing.
"""

from collections.abc import Iterable
from uuid import UUID

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.db.models.functions import Now
from django.template.loader import render_to_string
from django.utils import timezone

from feedback.access.accounts.links import LIFETIMES, link_to_send
from feedback.access.accounts.throttling import Allowance, charge
from feedback.access.models import AskedReset, Member, OneTimeLink, User
from feedback.access.queries import active_members, is_bound, may_have_password, memberships
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.log.writing import Log, writing
from feedback.outbound.mail import can_mail, hand_over
from feedback.work import outbox
from feedback.work.models import Job, LeaseQuerySet

INVITE_JOB = "account.invite"
RESET_JOB = "account.reset"

RESETS_FROM_ONE_ADDRESS = Allowance("reset-from", tries=10, minutes=15)
#: The period is no longer than a link lasts, so if a stranger spends all the tries, the owner still
#: has a link that works.
RESETS_FOR_ONE_ACCOUNT = Allowance("reset-for", tries=3, minutes=60)

_MOST_IN_A_SWEEP = 50


def queue_mail(log: Log, kind: str, member: Member) -> None:
    cancel_unsent_mail(kind, member)
    outbox.enqueue(log, kind, about=member.id, payload={"to": member.email})


def cancel_unsent_mail(kind: str, member: Member) -> None:
    """If stuck mail went out later, its link would replace the newer link."""
    unsent = _mail_to([member], kind).filter(state__in=(Job.State.PENDING, Job.State.FAILED))
    unsent.unleased().update(state=Job.State.DISMISSED, finished_at=Now())


def ask_for_reset(email: str, *, network: str) -> None:
    email = email.lower()
    charge([RESETS_FROM_ONE_ADDRESS.of(network), RESETS_FOR_ONE_ACCOUNT.of(email)])
    user_id = User.objects.filter(email=email).values_list("id", flat=True).first()
    with atomic_write():
        AskedReset.objects.create(user_id=user_id)


def queue_resets() -> None:
    """Queue the mail for each reset that was asked for.

    This runs in a sweep, since waiting for a project's lock in the page would reveal the account.
    """
    if not can_mail():
        return
    for asked in AskedReset.objects.select_related("user").order_by("id")[:_MOST_IN_A_SWEEP]:
        row = AskedReset.objects.filter(pk=asked.pk)
        if member := asked.user and memberships(asked.user).first():
            with writing(Actor.system(member.project_id)) as log:
                if row.delete()[0]:
                    queue_mail(log, RESET_JOB, member)
        else:
            with atomic_write():
                row.delete()


def latest_invitations(members: Iterable[Member]) -> dict[UUID, Job]:
    return {job.about: job for job in _mail_to(members, INVITE_JOB).order_by("id")}


def send_invitation(job: Job) -> bool:
    if (member := active_members().filter(pk=job.about).first()) is None:
        return False
    subject = f"You have been added to {member.project.slug} on Feedback Desk"
    user = member.user
    if user.has_usable_password() or not may_have_password(user):
        _send(member, subject, "invitation")
        return True
    with link_to_send(OneTimeLink.Purpose.CHOOSE_PASSWORD, user) as link:
        _send(member, subject, "invitation", link)
    return True


def send_reset(job: Job) -> bool:
    member = active_members().filter(pk=job.about).first()
    # By now the person has stopped waiting, and an unexpected link would only alarm them.
    is_stale = timezone.now() - job.queued_at > LIFETIMES[OneTimeLink.Purpose.RESET_PASSWORD]
    if member is None or is_stale:
        return False
    if is_bound(member.user):
        # A mailbox alone must not be a way around the provider's own checks.
        _send(member, "Signing in to Feedback Desk", "reset")
        return True
    with link_to_send(OneTimeLink.Purpose.RESET_PASSWORD, member.user) as link:
        _send(member, "Reset your Feedback Desk password", "reset", link)
    return True


def _mail_to(members: Iterable[Member], kind: str) -> LeaseQuerySet[Job]:
    return Job.objects.filter(about__in=[member.id for member in members], kind=kind)


def _send(member: Member, subject: str, template: str, link: str | None = None) -> None:
    context = {
        "subject": subject,
        "member": member,
        "link": link,
        "desk_url": settings.PUBLIC_URL,
        "provider": settings.OIDC_ISSUER and settings.OIDC_NAME,
    }
    text = render_to_string(f"access/mail/{template}.txt", context).strip()
    headers = {"Auto-Submitted": "auto-generated"}
    mail = EmailMultiAlternatives(subject, text, to=[member.email], headers=headers)
    context["paragraphs"] = text.split("\n\n")
    mail.attach_alternative(render_to_string("access/mail/mail.html", context), "text/html")
    hand_over(mail, is_secret=True)
