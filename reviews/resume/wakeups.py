"""Waking whoever can resume a graph: workers through Celery, runners through their open claim."""

from uuid import UUID, uuid5

from django.db.models.functions import Now

from feedback.log.live import announce
from feedback.log.models import LeaseQuerySet
from feedback.log.wakeups import wake
from reviews.models import Delivery, Resumer, Thread

RESUME_TASK = "desk.resume"


def graph_channel(project_id: UUID, graph: str) -> str:
    """The name of a graph's task queue, and of the group that its runners wait on."""
    return f"graph.{uuid5(project_id, graph)}"


def wake_resumers(project_id: UUID, graph: str) -> None:
    channel = graph_channel(project_id, graph)
    alive = Resumer.objects.alive().filter(project=project_id, graph=graph)
    kinds = set(alive.values_list("kind", flat=True))
    if Resumer.Kind.WORKER in kinds:
        wake(RESUME_TASK, channel, task_queue=channel)
    if Resumer.Kind.RUNNER in kinds:
        announce(channel)


def threads_to_inspect() -> LeaseQuerySet[Thread]:
    return Thread.objects.filter(inspect_at__lte=Now()).unleased()


def sweep() -> None:
    deliveries = Delivery.objects.ready().on_free_threads()
    graphs = {
        *deliveries.values_list("project", "thread__graph").distinct(),
        *threads_to_inspect().values_list("project", "graph").distinct(),
    }
    for project_id, graph in graphs:
        wake_resumers(project_id, graph)
