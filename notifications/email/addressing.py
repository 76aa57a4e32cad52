"""Turning an entry into notices, each in a mail of its own or in its reader's next digest."""

from datetime import timedelta

from django.conf import settings

from feedback.access.models import Member
from feedback.db.fields import first_id_at
from feedback.domain.actors import Actor
from feedback.log.writing import Log, writing
from feedback.work import outbox
from feedback.work.models import Job
from notifications.email.models import Frequency, Notice
from notifications.email.queries import audience, frequencies_of
from reviews.models import Request

ADDRESS_JOB = "email.address"
SEND_JOB = "email.send"
DIGEST_JOB = "email.digest"

#: A flood teaches people to ignore the desk. Past this many mails in this time, only urgent
#: requests get their own, and the rest wait as long in a digest.
FLOOD_MAILS = 30
FLOOD_TIME = timedelta(minutes=10)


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
