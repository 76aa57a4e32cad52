from uuid import UUID

from django.http import HttpResponse
from ninja import Router

from feedback.access.api import ApiRequest, reply
from feedback.client.wire.base import Page
from feedback.domain.actors import Permission
from feedback.records.queries import find_event
from feedback.routing import actions
from feedback.routing.handlers import offers
from feedback.routing.queries import find_route, handlings_of, routes_of
from feedback.routing.wire import RouteDraft, ShownHandler, ShownHandling, ShownRoute

router = Router(tags=["Routes"])


@router.get("/routes", response=Page[ShownRoute])
def list_routes(request: ApiRequest) -> HttpResponse:
    """All of the project's routes, by name. For admins and auditors."""
    return reply(Page[ShownRoute](items=[*map(ShownRoute.of, routes_of(request.auth))]))


@router.get("/routes/{name}", response=ShownRoute)
def get_route(request: ApiRequest, name: str) -> HttpResponse:
    return reply(ShownRoute.of(find_route(name, actor=request.auth)))


@router.put("/routes/{name}", response={200: ShownRoute, 201: ShownRoute})
def save_route(request: ApiRequest, name: str, body: RouteDraft) -> HttpResponse:
    """Add or replace a route. It applies to events that arrive from now on. For admins."""
    route, is_new = actions.save_route(name, body, actor=request.auth)
    return reply(ShownRoute.of(route), status=201 if is_new else 200)


@router.delete("/routes/{name}", response=ShownRoute)
def remove_route(request: ApiRequest, name: str) -> HttpResponse:
    """Handlers that it has queued already still run. For admins."""
    return reply(ShownRoute.of(actions.remove_route(name, actor=request.auth)))


@router.get("/handlers", response=Page[ShownHandler])
def list_handlers(request: ApiRequest) -> HttpResponse:
    """The handlers that a route can name. For admins and auditors."""
    request.auth.require(Permission.AUDIT)
    items = [
        ShownHandler(name=name, summary=offer.summary, argument=offer.argument)
        for name, offer in sorted(offers().items())
    ]
    return reply(Page[ShownHandler](items=items))


@router.get("/feedback/{uuid:feedback_id}/handlers", response=Page[ShownHandling])
def list_handlings(request: ApiRequest, feedback_id: UUID) -> HttpResponse:
    """Each handler's result on an event, or how its tries stand. For admins and auditors."""
    request.auth.require(Permission.AUDIT)
    handlings = handlings_of(find_event(feedback_id, actor=request.auth).id)
    return reply(Page[ShownHandling](items=[ShownHandling(**vars(each)) for each in handlings]))
