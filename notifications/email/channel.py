from collections.abc import Callable, Mapping, Sequence
from uuid import UUID

from feedback.access.accounts.mail import INVITE_JOB
from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.outbound.mail import can_mail
from feedback.routing.handlers import LANE as HANDLER_LANE
from feedback.work import outbox
from feedback.work.models import Job
from notifications.email import actions, addressing, sending, stuck
from notifications.email.models import Notice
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
            addressing.ADDRESS_JOB: addressing.address,
            addressing.SEND_JOB: sending.send_one,
            addressing.DIGEST_JOB: sending.send_digest,
            stuck.ADDRESS_JOB: stuck.address,
            stuck.SEND_JOB: stuck.send,
            actions.TEST_JOB: sending.send_test,
        }

    def is_set_up(self, project_id: UUID) -> bool:
        return can_mail()

    def notice(self, log: Log, entries: Sequence[Entry]) -> None:
        """One row for each entry, however many people it concerns: its job finds them."""
        if can_mail():
            jobs = [_job_for(entry) for entry in _worth_telling(entries)]
            outbox.enqueue_all(log, addressing.ADDRESS_JOB, jobs)
            for alert_id in alerts_among(entries):
                outbox.enqueue(log, stuck.ADDRESS_JOB, about=alert_id)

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
