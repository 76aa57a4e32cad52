"""What became of a closed request, and what a person can do about it."""

import shlex
from dataclasses import dataclass, replace
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet

from feedback.access.queries import actor_names
from feedback.client.wire.deliveries import DeliveryState, RunOutcome
from feedback.domain.actors import Actor, Permission
from feedback.log.models import DEFAULT_PROJECT
from reviews.models import Delivery, Request, Resumer
from reviews.presentation.queries import may_recover, replacements_of, why_not_decide
from reviews.presentation.status import delivery_of
from reviews.queries import can_ask_again, is_still_paused, requests_of, why_not_retry


@dataclass(frozen=True)
class OutcomeDetails:
    closed_by: str
    delivery: Delivery | None
    cause: str | None
    is_held_back: bool
    #: The request whose delivery holds back this request's, if the viewer may see it.
    held_by: Request | None
    #: The request whose delivery is flagged for the error that ended this request's run.
    failed_with: Request | None
    #: The requests that followed: the graph's next questions, or this question asked again.
    followers: list[Request]
    #: The requests that replaced this request, if it was cancelled.
    replacements: list[Request]
    still_paused: bool
    #: How many more of its thread's deliveries are flagged for the same cause.
    alike: int
    may_recover: bool
    #: Whether Retry would do anything for its delivery, whoever presses it.
    may_retry: bool
    may_override: bool
    may_ask_again: bool


@dataclass(frozen=True)
class StartCommands:
    worker: str
    runner: str
    #: Whether resumers are running, but all speak too old a protocol.
    replaces_old: bool = False


def outcome_of(request: Request, *, actor: Actor) -> OutcomeDetails:
    delivery, closed_by = delivery_of(request), str(request.closed_by)
    requests = requests_of(actor).select_related("delivery__thread").order_by("position")
    replacements = replacements_of(request, actor=actor)
    came_of_it = Q(pk__in=delivery.next_requests if delivery else []) | Q(supersedes=request)
    followers = [other for other in requests.filter(came_of_it) if other not in replacements]
    is_asked_anew = request.successors.exists()
    ahead = _blocking_request_id(delivery) if delivery else None
    askable = can_ask_again(request)
    flagged = delivery if delivery and delivery.is_flagged else None
    return OutcomeDetails(
        closed_by=actor_names([closed_by])[closed_by],
        delivery=delivery,
        cause=(delivery.cause or delivery.last_error) if delivery else request.reason,
        is_held_back=ahead is not None,
        held_by=requests.filter(pk=ahead).first() if ahead else None,
        failed_with=_failed_with(delivery, requests) if delivery else None,
        followers=followers,
        replacements=replacements,
        still_paused=askable or (is_still_paused(request) and not delivery and not is_asked_anew),
        alike=Delivery.objects.flagged_like(flagged).count() if flagged else 0,
        may_recover=may_recover(request, actor),
        may_retry=bool(flagged and _can_retry(flagged, request)),
        may_override=bool(flagged and flagged.override and not why_not_decide(request, actor)),
        may_ask_again=askable and actor.can(Permission.REVIEW),
    )


def _can_retry(delivery: Delivery, request: Request) -> bool:
    return not (delivery.is_lost_approval or (request.is_call and why_not_retry(request)))


def _blocking_request_id(delivery: Delivery) -> UUID | None:
    ahead = Delivery.objects.blocking().filter(
        thread=delivery.thread_id, position__lt=delivery.position
    )
    return ahead.order_by("position").values_list("request", flat=True).first()


def _failed_with(delivery: Delivery, visible: QuerySet[Request]) -> Request | None:
    if (delivery.state, delivery.run) != (DeliveryState.DELIVERED, RunOutcome.ERROR):
        return None
    in_its_claim = {"thread": delivery.thread_id, "lease_token": delivery.lease_token}
    return visible.filter(delivery__in=Delivery.objects.blocking().filter(**in_its_claim)).first()


def missing_resumer(request: Request) -> StartCommands | None:
    """The commands that start a resumer, if the request's graph has none."""
    if request.thread is None or request.is_call:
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
    """The graph's name is quoted: an agent chose it, and a person will paste it into a shell."""
    spec = f"{graph}={place}"
    in_project = spec if project == DEFAULT_PROJECT else f"{project}/{spec}"
    command = "worker" if settings.BROKER_URL else "serve"
    return StartCommands(
        worker=f"feedback-desk {command} --graph {shlex.quote(in_project)}",
        runner=f"python -m feedback.client.runner --graph {shlex.quote(spec)}",
    )
