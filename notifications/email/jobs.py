"""The jobs of the email channel: finding who is to hear of something, and writing to them.

Each person gets a notice, which goes in a mail of its own or in their next digest. What a mail
says is worked out when it is sent, so it leaves out whatever has been settled since.
"""

from datetime import timedelta

from django.conf import settings

from feedback.access.models import Member
from feedback.client.wire.requests import RequestState
from feedback.contracts import GiveUp, TryLater
from feedback.db.fields import first_id_at
from feedback.domain.actors import Actor
from feedback.log.writing import Log, writing
from feedback.outbound.mail import hand_over
from feedback.work import outbox
from feedback.work.models import Job
from notifications.email import mails
from notifications.email.mails import stuck_mail
from notifications.email.models import Frequency, Notice
from notifications.email.queries import audience, frequencies_of, frequency_of
from notifications.stuck.queries import groups_of, of_concern_to, people_to_tell, still_stuck
from reviews.models import Request

ADDRESS_JOB = "email.address"
SEND_JOB = "email.send"
DIGEST_JOB = "email.digest"

#: A flood teaches people to ignore the desk. Past this many mails in this time, only urgent
#: requests get their own, and the rest wait as long in a digest.
FLOOD_MAILS = 30
FLOOD_TIME = timedelta(minutes=10)

_PRIORITIES = ("urgent", "high", "normal", "low")

ADDRESS_STUCK_JOB = "email.address_stuck"
STUCK_JOB = "email.stuck"


def address(job: Job) -> bool:
    request = Request.objects.select_related("event", "queue").get(event=job.about)
    reason = job.payload["type"]
    members = [m for m in audience(request, reason) if not _took_it_on(job, m)]
    frequencies = frequencies_of(members)
    for member in members:
        if frequencies[member.id] is not Frequency.NEVER:
            notice = Notice(member=member, request=request, reason=reason, position=job.position)
            _add(notice, frequencies[member.id])
    return False


def _took_it_on(job: Job, member: Member) -> bool:
    is_assignment = job.payload["type"] == Notice.Reason.ASSIGNED
    return bool(is_assignment and job.payload["actor"] == member.actor_id)


def _add(notice: Notice, frequency: Frequency) -> None:
    with writing(Actor.system(notice.member.project_id)) as log:
        # The job may have got this far before, in a process that then died.
        if not Notice.objects.filter(member=notice.member, position=notice.position).exists():
            notice.mail = _mail_for(log, notice, frequency)
            notice.save(force_insert=True)


def _mail_for(log: Log, notice: Notice, frequency: Frequency) -> Job:
    member = notice.member
    if frequency is Frequency.DIGEST:
        return _next_digest(log, member, timedelta(seconds=settings.EMAIL_DIGEST_SECONDS))
    if notice.request.priority != "urgent" and _is_flooded(log, member):
        return _next_digest(log, member, FLOOD_TIME)
    payload = {"to": member.email, "member": str(member.id)}
    return outbox.enqueue(log, SEND_JOB, about=notice.request.event_id, payload=payload)


def _is_flooded(log: Log, member: Member) -> bool:
    recent = Notice.objects.filter(id__gte=first_id_at(log.now - FLOOD_TIME), member=member)
    return recent.filter(mail__kind=SEND_JOB).count() >= FLOOD_MAILS


def _next_digest(log: Log, member: Member, wait: timedelta) -> Job:
    """One that no worker has taken yet. The row's lock keeps it so until the notice is stored."""
    untaken = Job.objects.filter(about=member.id, kind=DIGEST_JOB, lease_token=0)
    payload = {"to": member.email, "member": str(member.id)}
    return untaken.select_for_update().first() or outbox.enqueue(
        log, DIGEST_JOB, about=member.id, payload=payload, due_at=log.now + wait
    )


def send_one(job: Job) -> bool:
    member = Member.objects.get(pk=job.payload["member"])
    notices = _still_news(job, member)
    for notice in notices:
        hand_over(mails.request_mail(job, member, notice))
    return bool(notices)


def send_digest(job: Job) -> bool:
    member = Member.objects.get(pk=job.payload["member"])
    if notices := _still_news(job, member):
        hand_over(mails.digest_mail(job, member, notices))
    return bool(notices)


def send_test(job: Job) -> bool:
    try:
        hand_over(mails.mail_for_test(job, Member.objects.get(pk=job.about)))
    except TryLater as failure:  # Whoever asked is waiting for the result.
        raise GiveUp(str(failure)) from None
    return True


def _still_news(job: Job, member: Member) -> list[Notice]:
    """One notice for each request that still waits for this person, the most pressing first."""
    if frequency_of(member) is Frequency.NEVER:
        return []
    notices = Notice.objects.filter(mail=job, request__state=RequestState.PENDING)
    by_request = {
        notice.request_id: notice
        for notice in sorted(
            notices.select_related("request__event", "request__queue"), key=_weight
        )
        if member in audience(notice.request, notice.reason)
    }
    return sorted(by_request.values(), key=_urgency)


def _weight(notice: Notice) -> int:
    return Notice.Reason.values.index(notice.reason)


def _urgency(notice: Notice) -> tuple[int, int]:
    return _PRIORITIES.index(notice.request.priority), notice.request.position


def address_stuck(job: Job) -> bool:
    members = people_to_tell(job.project_id, still_stuck(job.about))
    with writing(Actor.system(job.project_id)) as log:
        # The job may have got this far before, in a process that then died.
        if not Job.objects.filter(about=job.about, kind=STUCK_JOB).exists():
            for member in members:
                payload = {"to": member.email, "member": str(member.id)}
                outbox.enqueue(log, STUCK_JOB, about=job.about, payload=payload)
    return False


def send_stuck(job: Job) -> bool:
    member = Member.objects.get(pk=job.payload["member"])
    groups = groups_of(of_concern_to(member, still_stuck(job.about)))
    if not groups or frequency_of(member) is Frequency.NEVER:
        return False
    hand_over(stuck_mail(job, member, groups))
    return True
