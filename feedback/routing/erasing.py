from feedback.log.models import Job
from feedback.log.registry import Erasing
from feedback.log.writing import Log
from feedback.routing.handlers import IS_ROUTING_JOB


def erase(log: Log, erasing: Erasing) -> None:
    """A handler's error may quote its event. One that is running loses its lease with the row."""
    jobs = Job.objects.filter(IS_ROUTING_JOB, project=log.actor.project_id)
    jobs.filter(about__in=erasing.events).delete()
