"""Mail on an alert: one for each person, with the stuck answers that concern them."""

from feedback.access.models import Member
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.outbound.mail import hand_over
from feedback.work import outbox
from feedback.work.models import Job
from notifications.email.composing import stuck_mail
from notifications.email.models import Frequency
from notifications.email.queries import frequency_of
from notifications.stuck.queries import groups_of, of_concern_to, people_to_tell, still_stuck

ADDRESS_JOB = "email.address_stuck"
SEND_JOB = "email.stuck"


def address(job: Job) -> bool:
    members = people_to_tell(job.project_id, still_stuck(job.about))
    with writing(Actor.system(job.project_id)) as log:
        # The job may have got this far before, in a process that then died.
        if not Job.objects.filter(about=job.about, kind=SEND_JOB).exists():
            for member in members:
                payload = {"to": member.email, "member": str(member.id)}
                outbox.enqueue(log, SEND_JOB, about=job.about, payload=payload)
    return False


def send(job: Job) -> bool:
    member = Member.objects.get(pk=job.payload["member"])
    groups = groups_of(of_concern_to(member, still_stuck(job.about)))
    if not groups or frequency_of(member) is Frequency.NEVER:
        return False
    hand_over(stuck_mail(job, member, groups))
    return True
