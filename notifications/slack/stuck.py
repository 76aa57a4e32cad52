"""Slack's messages on an alert: one in each queue's channel, and one to each linked person."""

from uuid import UUID

from django.db.models import QuerySet

from feedback.access.chats import account_ids_in
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack import sending
from notifications.slack.display.notes import stuck_note
from notifications.slack.places import channel_of, check_may_post, linked_member
from notifications.stuck.queries import groups_of, of_concern_to, people_to_tell, still_stuck
from reviews.models import Delivery, Queue

ADDRESS_JOB = "slack.address_stuck"
SEND_JOB = "slack.stuck"


def address(job: Job) -> bool:
    deliveries = still_stuck(job.about)
    people = people_to_tell(job.project_id, deliveries)
    places = {*_channels(job, deliveries).values(), *account_ids_in("slack", people).values()}
    with writing(Actor.system(job.project_id)) as log:
        # The job may have got this far before, in a process that then died.
        if not Job.objects.filter(about=job.about, kind=SEND_JOB).exists():
            for place in sorted(filter(None, places)):
                outbox.enqueue(log, SEND_JOB, about=job.about, payload={"to": place})
    return False


def send(job: Job) -> bool:
    place, deliveries = job.payload["to"], still_stuck(job.about)
    if member := linked_member(job.project, place):
        deliveries = of_concern_to(member, deliveries)
    else:
        queues = [pk for pk, channel in _channels(job, deliveries).items() if channel == place]
        deliveries = deliveries.filter(request__queue__in=queues)
    if groups := groups_of(deliveries):
        check_may_post(job.project, place)
        sending.post(job.project_id, place, stuck_note(job.project, groups))
    return bool(groups)


def _channels(job: Job, deliveries: QuerySet[Delivery]) -> dict[UUID, str | None]:
    """By queue. A channel hears only of the requests whose cards belong in it."""
    queues = Queue.objects.filter(pk__in=deliveries.values("request__queue"))
    return {queue.pk: channel_of(queue, job.project) for queue in queues}
