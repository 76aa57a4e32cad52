"""What became of a closed request, and what a person can do about it."""

import shlex
from dataclasses import dataclass, replace

from django.conf import settings

from feedback.access.queries import actor_names
from feedback.domain.actors import Actor, Permission
from feedback.log.models import DEFAULT_PROJECT
from reviews.console.display.standing import delivery_of
from reviews.console.rights import may_recover, why_not_decide
from reviews.models import Delivery, Request, Resumer
from reviews.queries import can_ask_again, is_still_paused, requests_of


@dataclass(frozen=True)
class Outcome:
    closed_by: str
    delivery: Delivery | None
    cause: str | None
    held_by: Request | None
    #: Requests that came of it: the graph's next questions, or this one asked anew.
    followers: list[Request]
    still_paused: bool
    #: How many more of its thread's deliveries are flagged for the same cause.
    alike: int
    may_recover: bool
    may_override: bool
    may_ask_again: bool


@dataclass(frozen=True)
class StartCommands:
    worker: str
    runner: str
    #: Some are running, but they speak too old a protocol.
    replaces_old: bool = False


def outcome_of(request: Request, *, actor: Actor) -> Outcome:
    delivery, closed_by = delivery_of(request), str(request.closed_by)
    requests = requests_of(actor).select_related("delivery__thread").order_by("position")
    followers = list(
        requests.filter(pk__in=delivery.next_requests if delivery else [])
        | requests.filter(supersedes=request)
    )
    askable = can_ask_again(request)
    flagged = delivery if delivery and delivery.is_flagged else None
    return Outcome(
        closed_by=actor_names([closed_by])[closed_by],
        delivery=delivery,
        cause=(delivery.cause or delivery.last_error) if delivery else request.reason,
        held_by=_held_by(delivery) if delivery else None,
        followers=followers,
        still_paused=askable or (is_still_paused(request) and not delivery and not followers),
        alike=Delivery.objects.flagged_like(flagged).count() if flagged else 0,
        may_recover=may_recover(request, actor),
        may_override=bool(flagged and flagged.override and not why_not_decide(request, actor)),
        may_ask_again=askable and actor.can(Permission.REVIEW),
    )


def _held_by(delivery: Delivery) -> Request | None:
    ahead = Delivery.objects.blocking().filter(
        thread=delivery.thread_id, position__lt=delivery.position
    )
    first = ahead.select_related("request").order_by("position").first()
    return first.request if first else None


def missing_resumer(request: Request) -> StartCommands | None:
    """What to start, if a request's graph has nobody to resume it."""
    if request.thread is None:
        return None
    graph = request.thread.graph
    present = Resumer.objects.alive().filter(project=request.project_id, graph=graph)
    alive = [resumer for resumer in present if resumer.works_for(request.thread.owner)]
    if any(resumer.speaks(request.thread.protocol) for resumer in alive):
        return None
    return replace(start_commands(request.project.slug, graph), replaces_old=bool(alive))


def example_commands(project: str) -> StartCommands:
    return start_commands(project, "refunds", "app:agent")


def start_commands(project: str, graph: str, place: str = "module:attr") -> StartCommands:
    """Quoted, because an agent chose the graph's name and a person will paste it into a shell."""
    spec = f"{graph}={place}"
    in_project = spec if project == DEFAULT_PROJECT else f"{project}/{spec}"
    command = "worker" if settings.BROKER_URL else "serve"
    return StartCommands(
        worker=f"feedback-desk {command} --graph {shlex.quote(in_project)}",
        runner=f"python -m feedback.client.runner --graph {shlex.quote(spec)}",
    )
