from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal
from uuid import UUID

from django.db.models import QuerySet

from feedback.client.documents import compact
from feedback.client.errors import NotFound
from feedback.db.statements import ID, prepared
from feedback.domain.actors import Actor, Permission
from feedback.log.models import Entry, Project
from feedback.log.replay import Change
from feedback.routing.entries import RESULT
from feedback.routing.handlers import IS_ROUTING_JOB
from feedback.routing.models import Route
from feedback.work.models import Job

type HandlingState = Literal["queued", "retrying", "failed", "dismissed", "finished"]


@dataclass(frozen=True, kw_only=True)
class Handling:
    """One handler's work on one event. Its text comes from users, so pages must escape it."""

    #: The job's id, which `retry_handler` takes.
    id: UUID
    #: As the route named it, such as `review:refunds`. It is `router` until the router has chosen.
    handler: str
    routes: list[str]
    state: HandlingState
    tries: int
    #: When it finished or failed for good, or else when it was queued.
    at: datetime
    handled: bool = False
    detail: str = ""
    #: Why the lifecycle policy kept the event from moving, although it was handled.
    objection: str = ""
    error: str = ""
    next_try_at: datetime | None = None

    @property
    def can_be_retried(self) -> bool:
        return self.state in {"retrying", "failed", "dismissed"}


def handlings_of(event_id: UUID) -> list[Handling]:
    """An event's results from the log, and its pending or failed jobs, in the order of routing.

    The caller has checked that the event is in the reader's project.
    """
    unfinished = Job.objects.filter(IS_ROUTING_JOB, about=event_id).exclude(state=Job.State.DONE)
    handlings = [*map(_from_job, unfinished), *map(_from_result, results_of(event_id))]
    return sorted({each.id: each for each in handlings}.values(), key=lambda each: each.id)


def results_of(event_id: UUID) -> list[Change]:
    entries = Entry.objects.filter(about=event_id, type=RESULT).select_related("content")
    return [Change.of(entry) for entry in entries]


def _from_result(result: Change) -> Handling:
    data, detail = result.data, result.data.get("detail")
    return Handling(
        id=UUID(data["id"]),
        handler=data["handler"],
        routes=data["routes"],
        state="finished",
        tries=data["tries"],
        at=result.occurred_at,
        handled=data["handled"],
        detail=(detail or "") if isinstance(detail, str | None) else compact(detail),
        objection=data.get("objection", ""),
    )


def _from_job(job: Job) -> Handling:
    is_pending = job.state == Job.State.PENDING
    state: HandlingState = "failed" if job.state == Job.State.FAILED else "dismissed"
    if is_pending:
        state = "retrying" if job.last_error and job.tries else "queued"
    return Handling(
        id=job.id,
        handler=job.payload.get("handler", "router"),
        routes=job.payload.get("routes", []),
        state=state,
        tries=job.tries,
        at=job.finished_at or job.queued_at,
        error=job.last_error,
        next_try_at=job.due_at if is_pending else None,
    )


def routes_of(actor: Actor) -> QuerySet[Route]:
    actor.require(Permission.AUDIT)
    return Route.objects.filter(project=actor.project_id, removed_at=None).order_by("name")


def find_route(name: str, *, actor: Actor) -> Route:
    routes = routes_of(actor)
    route = routes.filter(name=name).first() if name.isprintable() else None
    if route is None:
        raise NotFound("There is no such route.")
    return route


def definitions_of(project_id: UUID) -> dict[str, dict[str, Any]]:
    """The definitions of a project's routes, by name."""
    return dict(_definitions(project_id))


@prepared(ID)
def _definitions(project_id: UUID) -> QuerySet[Route, tuple[str, Any]]:
    routes = Route.objects.filter(project=project_id, removed_at=None)
    return routes.order_by("name").values_list("name", "definition")


def arrival_of(job: Job) -> list[Change]:
    """The entries about a job's event, up to the transaction that queued the job."""
    entries = Entry.objects.filter(about=job.about, position__lte=job.position)
    return [Change.of(entry) for entry in entries.select_related("content").order_by("position")]


@lru_cache(maxsize=1024)
def slug_of(project_id: UUID) -> str:
    return Project.objects.get(pk=project_id).slug
