"""Email as a channel, and as the handler `email`."""

from collections.abc import Callable, Mapping, Sequence
from uuid import UUID

from feedback.access.accounts.mail import INVITE_JOB
from feedback.access.queries import active_members
from feedback.contracts import GiveUp, Notification
from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.outbound.mail import can_mail, hand_over
from feedback.routing.handlers import LANE_PREFIX as HANDLER_LANE
from feedback.routing.handlers import RouteHandler
from feedback.work import outbox
from feedback.work.models import Job
from notifications.email import actions, jobs
from notifications.email.jobs import (
    ADDRESS_JOB,
    ADDRESS_STUCK_JOB,
    DIGEST_JOB,
    SEND_JOB,
    STUCK_JOB,
    address,
    address_stuck,
    send_stuck,
)
from notifications.email.mails import notification_mail
from notifications.email.models import Notice
from notifications.handler import NotifyHandler
from notifications.stuck.alerts import alerts_among

#: By entry type. Someone whose vote has lapsed is asked again, as after an edit.
_REASONS = {reason: reason for reason in Notice.Reason.values} | {
    "request.vote_lapsed": Notice.Reason.REVISED.value
}


class Email:
    name = "email"
    label = "Email"
    page = "email"
    other_lanes = (f"{HANDLER_LANE}email", outbox.lane_of(INVITE_JOB))

    @property
    def jobs(self) -> Mapping[str, Callable[[Job], bool]]:
        return {
            ADDRESS_JOB: address,
            SEND_JOB: jobs.send_one,
            DIGEST_JOB: jobs.send_digest,
            ADDRESS_STUCK_JOB: address_stuck,
            STUCK_JOB: send_stuck,
            actions.TEST_JOB: jobs.send_test,
        }

    def is_set_up(self, project_id: UUID) -> bool:
        return can_mail()

    def notice(self, log: Log, entries: Sequence[Entry]) -> None:
        """One row for each entry, however many people it concerns: its job finds them."""
        if can_mail():
            jobs = [_job_for(entry) for entry in _worth_telling(entries)]
            outbox.enqueue_all(log, ADDRESS_JOB, jobs)
            for alert_id in alerts_among(entries):
                outbox.enqueue(log, ADDRESS_STUCK_JOB, about=alert_id)

    def send_test(self, actor: Actor) -> None:
        actions.send_test(actor=actor)


def _worth_telling(entries: Sequence[Entry]) -> list[Entry]:
    """A move makes a revision too, and those whose votes lapse hear of the move."""
    told = [entry for entry in entries if entry.type in _REASONS]
    moved = {entry.about for entry in told if entry.type == Notice.Reason.MOVED}
    return [e for e in told if e.type != Notice.Reason.REVISED or e.about not in moved]


def _job_for(entry: Entry) -> Job:
    payload = {"type": _REASONS[entry.type], "actor": entry.actor}
    return Job(about=entry.about, position=entry.position, payload=payload)


class EmailNotifier:
    label = "email"
    topics = ()

    def send(self, notification: Notification) -> None:
        members = active_members().filter(project__slug=notification.project)
        member = members.filter(email=(notification.to or "").lower()).first()
        if member is None:
            raise GiveUp("That address is no active member's. Change the route, and dismiss this.")
        hand_over(notification_mail(notification, member))


def _check_address(project_id: UUID, address: str | None) -> None:
    if not can_mail():
        raise ValueError("needs email, which is not set up")
    if not active_members().filter(project=project_id, email=(address or "").lower()).exists():
        raise ValueError("must name a member of the project, as in email:kim@example.com")


OFFER = RouteHandler(
    NotifyHandler(EmailNotifier()), "Mails this member of the project.", "ADDRESS", _check_address
)
