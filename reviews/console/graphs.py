"""The graphs page: who resumes each graph, its backlog, and the deliveries that need attention."""

from collections import defaultdict
from dataclasses import dataclass, field

from django.db.models import Count, Max
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor
from feedback.records.visibility import events_visible_to
from reviews.console.queries import threads_of
from reviews.models import Delivery, Resumer, Thread
from reviews.models.threads import CONVERSATIONS
from reviews.presentation.listing import undelivered
from reviews.presentation.outcomes import example_commands, start_commands
from reviews.queries import requests_of

_MOST_LISTED = 50


@dataclass
class VersionBacklog:
    open: int = 0
    waiting: int = 0


@dataclass
class GraphStatus:
    name: str
    resumers: list[Resumer] = field(default_factory=list)
    backlogs: dict[str | None, VersionBacklog] = field(
        default_factory=lambda: defaultdict(VersionBacklog)
    )
    #: The highest protocol version that any of its threads needs.
    protocol: int = 1

    @property
    def outdated(self) -> list[Resumer]:
        return [resumer for resumer in self.resumers if not resumer.speaks(self.protocol)]

    @property
    def versions(self) -> list[tuple[str | None, VersionBacklog, bool]]:
        """Each version that has work, and whether a live resumer takes it."""
        served = {version for resumer in self.resumers for version in resumer.versions}
        ordered = sorted(self.backlogs, key=lambda version: version or "")
        return [(version, self.backlogs[version], version in served) for version in ordered]


@require_safe
@members_only
def graphs(visit: Visit) -> HttpResponse:
    project = visit.member.project
    flagged = undelivered(visit.actor).select_related("delivery__thread")
    troubled = threads_of(visit.actor).filter(problem__isnull=False)
    context = {
        "graphs": [(g, start_commands(project.slug, g.name)) for g in _graphs_of(visit.actor)],
        "example": example_commands(project.slug),
        "flagged": flagged[:_MOST_LISTED],
        "flagged_count": flagged.count(),
        "threads": troubled.order_by("graph", "name")[:_MOST_LISTED],
        "thread_count": troubled.count(),
    }
    return render(visit, "graphs/graphs.html", context)


def _graphs_of(actor: Actor) -> list[GraphStatus]:
    project_id = actor.project_id
    threads = Thread.objects.filter(CONVERSATIONS, project=project_id)
    known = threads.values_list("graph").annotate(Max("protocol"))
    graphs = {name: GraphStatus(name, protocol=protocol) for name, protocol in known}

    def graph(name: str) -> GraphStatus:
        return graphs.setdefault(name, GraphStatus(name))

    for resumer in Resumer.objects.alive().filter(project=project_id).order_by("name"):
        graph(resumer.graph).resumers.append(resumer)
    paused = requests_of(actor).filter(state=RequestState.PENDING, collect_within=None)
    by_version = paused.exclude(thread=None).values_list("thread__graph", "graph_version")
    for name, version, count in by_version.annotate(Count("pk")):
        graph(name).backlogs[version].open = count
    waiting = (
        Delivery.objects.waiting()
        .of_pauses()
        .filter(events_visible_to(actor, "request__event__"), project=project_id)
    )
    answers = waiting.values_list("thread__graph", "request__graph_version")
    for name, version, count in answers.annotate(Count("pk")):
        graph(name).backlogs[version].waiting = count
    return [graphs[name] for name in sorted(graphs)]
