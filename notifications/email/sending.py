"""Choosing what is still worth saying, at the moment when a mail can be sent."""

from feedback.access.models import Member
from feedback.client.wire.requests import RequestState
from feedback.contracts import GiveUp, TryLater
from feedback.outbound.mail import hand_over
from feedback.work.models import Job
from notifications.email import composing
from notifications.email.models import Frequency, Notice
from notifications.email.queries import audience, frequency_of

_PRIORITIES = ("urgent", "high", "normal", "low")


def send_one(job: Job) -> bool:
    member = Member.objects.get(pk=job.payload["member"])
    notices = _still_news(job, member)
    for notice in notices:
        hand_over(composing.request_mail(job, member, notice))
    return bool(notices)


def send_digest(job: Job) -> bool:
    member = Member.objects.get(pk=job.payload["member"])
    if notices := _still_news(job, member):
        hand_over(composing.digest_mail(job, member, notices))
    return bool(notices)


def send_test(job: Job) -> bool:
    try:
        hand_over(composing.trial_mail(job, Member.objects.get(pk=job.about)))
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
