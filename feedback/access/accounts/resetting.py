"""Asking for a new password. The page does the same work whether or not there is an account."""

from feedback.access.accounts import mailing
from feedback.access.accounts.throttling import Allowance, charge
from feedback.access.models import AskedReset, User
from feedback.access.queries import memberships
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.outbound.mail import can_mail

FROM_ONE_ADDRESS = Allowance("reset-from", tries=10, minutes=15)
#: No longer than a link lasts, so whoever spends another's tries leaves them one that works.
FOR_ONE_ACCOUNT = Allowance("reset-for", tries=3, minutes=60)

_MOST_IN_A_SWEEP = 50


def ask_for_reset(email: str, *, network: str) -> None:
    email = email.lower()
    charge([FROM_ONE_ADDRESS.of(network), FOR_ONE_ACCOUNT.of(email)])
    user_id = User.objects.filter(email=email).values_list("id", flat=True).first()
    with atomic_write():
        AskedReset.objects.create(user_id=user_id)


def sweep() -> None:
    """Queue the mail here, where waiting for a project's lock tells a stranger nothing."""
    if not can_mail():
        return
    for asked in AskedReset.objects.select_related("user").order_by("id")[:_MOST_IN_A_SWEEP]:
        row = AskedReset.objects.filter(pk=asked.pk)
        if member := asked.user and memberships(asked.user).first():
            with writing(Actor.system(member.project_id)) as log:
                if row.delete()[0]:
                    mailing.queue_mail(log, mailing.RESET_JOB, member)
        else:
            with atomic_write():
                row.delete()
