"""Waking a graph's resumers: workers through Celery, and runners through their waiting calls.

`wake_resumers` is called by the write that makes work. `sweep` repeats any wake-up that was lost.
"""

import logging
from uuid import UUID, uuid5

from django.conf import settings
from django.db.models import Exists, QuerySet
from django.db.models.functions import Now

from feedback.client.wire.requests import RequestState
from feedback.db.fields import in_seconds
from feedback.db.statements import ID, TEXT, prepared
from feedback.domain.actors import SYSTEM
from feedback.log.models import DEFAULT_PROJECT
from feedback.work.dispatcher import WorkKind, wake
from feedback.work.live import announce
from feedback.work.models import LeaseQuerySet
from reviews.models import Delivery, Ending, Request, Resumer, Thread

logger = logging.getLogger(__name__)

#: The first protocol whose resumers are told of endings.
ENDINGS_PROTOCOL = 2

#: The key is a graph's channel. One setting bounds the resumes of all graphs together.
RESUMES = WorkKind(
    "resumes",
    "reviews.delivery.worker.take_one",
    threads_per_lane=settings.RESUME_THREADS,
    count_lanes=lambda: 1,
    shares_lane=True,
)
_MANY_PAUSES = 20
_GATHERING_SECONDS = 0.5

_MOST_NAMED = 10
_warned_of: set[str] = set()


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


@prepared(ID, TEXT)
def _kinds_alive(project_id: UUID, graph: str) -> QuerySet[Resumer, str]:
    alive = Resumer.objects.alive().filter(project=project_id, graph=graph)
    return alive.values_list("kind", flat=True)


def gather_answers(thread_id: UUID) -> bool:
    """Delay the delivery to a thread with many pauses, so that its answers go in one resume.

    Each resume costs time for every pause of the thread. So the delivery waits for a lull in the
    votes, or for the last vote. Returns True if it waits, and the sweep then wakes a resumer.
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


def threads_to_inspect() -> LeaseQuerySet[Thread]:
    """The threads whose state a resumer should read, as after their last holder died."""
    return Thread.objects.filter(inspect_at__lte=Now()).unleased()


def threads_with_endings() -> LeaseQuerySet[Thread]:
    return Thread.objects.unleased().filter(pk__in=Ending.objects.values("thread"))


def sweep() -> None:
    deliveries = Delivery.objects.ready().on_free_threads()
    graphs = {
        *deliveries.values_list("project", "thread__graph").distinct(),
        *threads_to_inspect().values_list("project", "graph").distinct(),
    }
    for project_id, graph in graphs | _graphs_with_endings():
        wake_resumers(project_id, graph)
    if graphs:
        _warn_of_graphs_without_resumer()


def _graphs_with_endings() -> set[tuple[UUID, str]]:
    """Only graphs with a live resumer that takes endings. Other graphs may keep theirs for ever."""
    listeners = Resumer.objects.alive().filter(protocol__gte=ENDINGS_PROTOCOL)
    if not (graphs := set(listeners.values_list("project", "graph"))):
        return set()
    return graphs & set(threads_with_endings().values_list("project", "graph").distinct())


def _warn_of_graphs_without_resumer() -> None:
    """Log a warning once for each graph, and again only after it has had a resumer."""
    # The desk owns the threads of LangGraph Servers, and those need no resumer to be started.
    waiting = Delivery.objects.waiting().of_pauses().exclude(thread__owner=SYSTEM)
    stuck = waiting.filter(~Exists(Resumer.objects.for_delivery()))
    graphs = stuck.values_list("project__slug", "thread__graph").distinct()
    resumers = Resumer.objects.alive().values_list("project__slug", "graph")
    resumed = {name_in_spec(*graph) for graph in resumers}
    without_resumer = {name_in_spec(*graph) for graph in graphs}
    for name in sorted(without_resumer - _warned_of):
        logger.warning(
            "An answer waits for %r, which nothing resumes. Give `serve` or `worker` --graph %r, "
            "or start a runner. Resumed now: %s.",
            name,
            f"{name}=MODULE:ATTR",
            ", ".join(map(repr, sorted(resumed)[:_MOST_NAMED])) or "nothing",
        )
    _warned_of.difference_update(resumed - without_resumer)
    _warned_of.update(without_resumer)


def name_in_spec(project: str, graph: str) -> str:
    """A graph's name as `--graph` takes it."""
    return graph if project == DEFAULT_PROJECT else f"{project}/{graph}"
