"""Reads that only the console needs."""

from collections import defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Count, Exists, Max, OuterRef, QuerySet

from feedback.access.queries import actor_names
from feedback.access.visitors import Visit, enter
from feedback.client.documents import same
from feedback.client.errors import NotFound
from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor, Permission
from feedback.records.visibility import events_visible_to
from reviews.models import Delivery, Queue, Request, Resumer, Thread
from reviews.ownership import Ownership, requests_hidden_from
from reviews.queries import requests_of, require_sight_of

_EARLIER_REQUESTS_SEARCHED = 50


@dataclass(frozen=True)
class Precedent:
    request: Request
    closed_by: str
    is_identical: bool
    comment: str | None


@dataclass
class Backlog:
    open: int = 0
    waiting: int = 0


@dataclass
class Graph:
    name: str
    resumers: list[Resumer] = field(default_factory=list)
    backlogs: dict[str | None, Backlog] = field(default_factory=lambda: defaultdict(Backlog))
    #: The highest that any of its threads needs.
    protocol: int = 1

    @property
    def outdated(self) -> list[Resumer]:
        return [resumer for resumer in self.resumers if not resumer.speaks(self.protocol)]

    @property
    def versions(self) -> list[tuple[str | None, Backlog, bool]]:
        """Each version that has work, and whether a live resumer takes it."""
        served = {version for resumer in self.resumers for version in resumer.versions}
        ordered = sorted(self.backlogs, key=lambda version: version or "")
        return [(version, self.backlogs[version], version in served) for version in ordered]


def open_request(visit: Visit, request_id: UUID) -> Request:
    """A link to a request works from any of a person's projects, and takes them to its own."""
    by_project = {member.project_id: member for member in visit.memberships}
    found = Request.objects.filter(project__in=by_project, pk=request_id)
    request = found.select_related("event", "queue", "thread", "delivery__thread").first()
    if request is None:
        raise NotFound("There is no such request in any of your projects.")
    enter(visit, by_project[request.project_id])
    require_sight_of(request, visit.actor)
    return request


def just_decided(visit: Visit) -> Request | None:
    """The request that a reviewer has come from, whose outcome they may still want to see."""
    try:
        request_id = UUID(visit.GET.get("after", ""))
    except ValueError:
        return None
    return requests_of(visit.actor).select_related("delivery__thread").filter(pk=request_id).first()


def precedents_of(request: Request, *, actor: Actor) -> list[Precedent]:
    """Earlier decisions in the thread on the same tool, or on the same question."""
    event = request.event
    if event.thread_id is None:
        return []
    earlier = requests_of(actor).filter(
        event__thread_id=event.thread_id,
        event__graph_id=event.graph_id,
        position__lt=request.position,
        closed_at__isnull=False,
    )
    latest = earlier.select_related("delivery__thread").order_by("-position")
    alike = [other for other in latest[:_EARLIER_REQUESTS_SEARCHED] if _is_alike(request, other)]
    names = actor_names(str(other.closed_by) for other in alike)
    return [
        Precedent(
            other,
            names[str(other.closed_by)],
            _shares_a_call(request, other) and request.file_hashes == other.file_hashes,
            next((action["comment"] for action in other.actions if action.get("comment")), None),
        )
        for other in alike
    ]


def _is_alike(request: Request, other: Request) -> bool:
    tools = {item.name for item in request.form.items} & {item.name for item in other.form.items}
    asked_anew = other.pk == request.supersedes_id or other.fingerprint == request.fingerprint
    return asked_anew or bool(tools - {None})


def _shares_a_call(request: Request, other: Request) -> bool:
    return other.fingerprint == request.fingerprint or any(
        ours.name is not None and ours.name == theirs.name and same(ours.args, theirs.args)
        for ours in request.form.items
        for theirs in other.form.items
    )


def graph_names(actor: Actor) -> list[str]:
    threads = Thread.objects.filter(project=actor.project_id).values_list("graph", flat=True)
    pending = requests_of(actor).filter(state=RequestState.PENDING)
    named = pending.filter(thread=None).values_list("event__graph_id", flat=True)
    return sorted(name for name in {*threads.distinct(), *named.distinct()} if name)


def queue_names(actor: Actor) -> list[str]:
    queues = Queue.objects.of(actor.project_id).order_by("name")
    closed = [] if actor.can(Permission.AUDIT) else Ownership().queues_closed_to(actor)
    return [q.name for q in queues if q.pk not in closed or actor.email in q.rules.escalate_to]


def threads_of(actor: Actor) -> QuerySet[Thread]:
    """Less those that have a request which a person may not see."""
    hidden = requests_hidden_from(actor).filter(thread=OuterRef("pk"))
    return Thread.objects.filter(~Exists(hidden), project=actor.project_id)


def graphs_of(actor: Actor) -> list[Graph]:
    project_id = actor.project_id
    known = Thread.objects.filter(project=project_id).values_list("graph").annotate(Max("protocol"))
    graphs = {name: Graph(name, protocol=protocol) for name, protocol in known}

    def graph(name: str) -> Graph:
        return graphs.setdefault(name, Graph(name))

    for resumer in Resumer.objects.alive().filter(project=project_id).order_by("name"):
        graph(resumer.graph).resumers.append(resumer)
    paused = requests_of(actor).filter(state=RequestState.PENDING)
    by_version = paused.exclude(thread=None).values_list("thread__graph", "graph_version")
    for name, version, count in by_version.annotate(Count("pk")):
        graph(name).backlogs[version].open = count
    waiting = Delivery.objects.waiting().filter(
        events_visible_to(actor, "request__event__"), project=project_id
    )
    answers = waiting.values_list("thread__graph", "request__graph_version")
    for name, version, count in answers.annotate(Count("pk")):
        graph(name).backlogs[version].waiting = count
    return [graphs[name] for name in sorted(graphs)]
