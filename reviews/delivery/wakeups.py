"""Waking whoever waits on a graph: workers through Celery, runners and pages through a group."""

from collections.abc import Sequence
from uuid import UUID, uuid5

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now

from feedback.client.wire.requests import RequestState
from feedback.db.fields import in_seconds
from feedback.db.statements import ID, TEXT, prepared
from feedback.provenance.models import Run
from feedback.records.models import Event
from feedback.work.dispatcher import WorkKind, wake
from feedback.work.live import announce
from feedback.work.models import LeaseQuerySet
from reviews.delivery.endings import ENDINGS_PROTOCOL, threads_with_endings
from reviews.delivery.unattended import warn_of_unattended
from reviews.live import inbox_group
from reviews.models import Delivery, Request, Resumer, Thread

#: The key is a graph's channel. One setting bounds the resumes of all graphs together.
RESUMES = WorkKind(
    "resumes",
    "reviews.delivery.worker.take_one",
    threads_per_lane=settings.RESUME_THREADS,
    count_lanes=lambda: 1,
    shares_lane=True,
)
_MOST_PAGES_WOKEN = 100
_MANY_PAUSES = 20
_GATHERING_SECONDS = 0.5


def graph_channel(project_id: UUID, graph: str) -> str:
    """The name of a graph's task queue, and of the group that its runners wait on."""
    return f"graph.{uuid5(project_id, graph)}"


def wake_resumers(project_id: UUID, graph: str) -> None:
    channel = graph_channel(project_id, graph)
    kinds = _kinds_alive(project_id, graph)
    if Resumer.Kind.WORKER in kinds:
        wake(RESUMES, channel, task_queue=channel)
    if Resumer.Kind.RUNNER in kinds:
        announce(channel)


def gather_answers(thread_id: UUID) -> bool:
    """A resume costs time for each of a thread's pauses. So where they are many, it waits for a
    lull in the decisions, or for the last of them. True if it waits: the sweep then wakes it.
    """
    (paused_at,) = _paused_at(thread_id)
    if len(paused_at) <= _MANY_PAUSES:
        return False
    has_more = Request.objects.filter(thread=thread_id, state=RequestState.PENDING).exists()
    unclaimed = Delivery.objects.waiting().filter(thread=thread_id, lease_token=None)
    first_in_line = Delivery.objects.filter(pk__in=unclaimed.order_by("position").values("pk")[:1])
    first_in_line.update(retry_at=in_seconds(_GATHERING_SECONDS) if has_more else None)
    return has_more


@prepared(ID)
def _paused_at(thread_id: UUID) -> QuerySet[Thread, list[str]]:
    return Thread.objects.filter(pk=thread_id).values_list("paused_at", flat=True)


@prepared(ID, TEXT)
def _kinds_alive(project_id: UUID, graph: str) -> QuerySet[Resumer, str]:
    alive = Resumer.objects.alive().filter(project=project_id, graph=graph)
    return alive.values_list("kind", flat=True)


def wake_pages(project_id: UUID, runs: Sequence[Run]) -> None:
    """A run's records come after its pause was filed, and after its delivery has finished."""
    threads, names = {run.thread_id for run in runs} - {None}, {run.run_id for run in runs}
    events = Event.objects.filter(project=project_id)
    told_of = (
        events.filter(thread_id__in=threads)
        .values("pk")
        .union(events.filter(run_id__in=names).values("pk"))
    )
    latest = Request.objects.filter(event__in=told_of).order_by("-position")[:_MOST_PAGES_WOKEN]
    for request_id in latest.values_list("pk", flat=True):
        announce(inbox_group(project_id), request_id=str(request_id))


def threads_to_inspect() -> LeaseQuerySet[Thread]:
    return Thread.objects.filter(inspect_at__lte=Now()).unleased()


def sweep() -> None:
    deliveries = Delivery.objects.ready().on_free_threads()
    graphs = {
        *deliveries.values_list("project", "thread__graph").distinct(),
        *threads_to_inspect().values_list("project", "graph").distinct(),
    }
    for project_id, graph in graphs | _graphs_with_endings():
        wake_resumers(project_id, graph)
    if graphs:
        warn_of_unattended()


def _graphs_with_endings() -> set[tuple[UUID, str]]:
    """Only those that someone would take: the endings of others may pile up for good."""
    listeners = Resumer.objects.alive().filter(protocol__gte=ENDINGS_PROTOCOL)
    if not (graphs := set(listeners.values_list("project", "graph"))):
        return set()
    return graphs & set(threads_with_endings().values_list("project", "graph").distinct())
