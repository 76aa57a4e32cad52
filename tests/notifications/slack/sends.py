"""Slack's outbox rows in this process, which has no worker."""

from django.db.models.functions import Now

from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack.models import Pace


def sends_of(project):
    return Job.objects.filter(project=project.id, kind__startswith="slack.").order_by("id")


def work(project):
    """Do them all, without their pauses."""
    pending = sends_of(project).filter(state=Job.State.PENDING)
    while send := pending.first():
        Pace.objects.all().delete()
        pending.update(due_at=Now())
        outbox.run(send.id)
