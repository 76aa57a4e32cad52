"""Saving and removing routes, and retrying handlers. A route applies to events that come later."""

from uuid import UUID

from feedback.client.errors import Conflict, Invalid
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import writing
from feedback.routing.handlers import IS_ROUTING_JOB, parse_handler, route_handlers
from feedback.routing.models import Route
from feedback.routing.queries import find_route, routes_of
from feedback.routing.wire import RouteDraft, RouteName
from feedback.work import outbox
from feedback.work.models import Job

#: The number is limited because every route is matched against each new event under the lock.
MOST_ROUTES = 100


def save_route(name: str, draft: RouteDraft, *, actor: Actor) -> Route:
    """Store a route, or replace the one of that name."""
    actor.require(Permission.MANAGE)
    RouteName.from_input({"name": name})
    if draft.is_enabled:
        _check_arguments(draft, actor)
    definition = draft.model_dump(mode="json")
    with writing(actor) as log:
        stored = routes_of(actor).filter(name=name).first()
        if stored is None and routes_of(actor).count() >= MOST_ROUTES:
            raise Invalid.field("name", f"would be one more than {MOST_ROUTES} routes")
        route = stored or Route(project_id=actor.project_id, name=name)
        if route.definition != definition:
            route.definition = definition
            route.save()
            content = {"name": name, "definition": definition}
            log.append("route.saved", about=route.id, facts={"id": route.id}, content=content)
    return route


def remove_route(name: str, *, actor: Actor) -> None:
    """Handlers that the route has already queued still run."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        route = find_route(name, actor=actor)
        route.removed_at = log.now
        route.save(update_fields=("removed_at",))
        log.append("route.removed", about=route.id, facts={"id": route.id})


def retry_handler(event_id: UUID, job_id: UUID, *, actor: Actor) -> None:
    job = Job.objects.filter(IS_ROUTING_JOB, about=event_id, pk=job_id)
    if not outbox.retry_all(job, actor=actor):
        raise Conflict("That handler has been tried again since you opened this page.")


def _check_arguments(draft: RouteDraft, actor: Actor) -> None:
    for index, (name, argument) in enumerate(map(parse_handler, draft.handlers)):
        try:
            route_handlers()[name].check(actor.project_id, argument)
        except ValueError as error:
            raise Invalid.field(f"handlers.{index}", str(error)) from None
