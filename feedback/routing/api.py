from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, needs, no_content, reply
from feedback.client.wire.base import Page, PageQuery
from feedback.db.paging import page_by_offset
from feedback.domain.actors import Permission
from feedback.records.queries import find_event
from feedback.routing import actions
from feedback.routing.handlers import route_handlers
from feedback.routing.queries import find_route, handlings_of, routes_of
from feedback.routing.wire import RouteDraft, ShownHandler, ShownHandling, ShownRoute

router = Router(tags=["Routes"])


@router.get("/routes", auth=needs(Permission.AUDIT), response=Page[ShownRoute])
def list_routes(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """By name."""
    return reply(page_by_offset(routes_of(request.auth), query, ShownRoute.of))


@router.get("/routes/{name}", auth=needs(Permission.AUDIT), response=ShownRoute)
def get_route(request: ApiRequest, name: str) -> HttpResponse:
    return reply(ShownRoute.of(find_route(name, actor=request.auth)))


@router.put("/routes/{name}", auth=needs(Permission.MANAGE), response=ShownRoute)
def save_route(request: ApiRequest, name: str, body: RouteDraft) -> HttpResponse:
    """Add or replace a route. It applies to events that arrive from now on."""
    route = actions.save_route(name, body, actor=request.auth)
    return reply(ShownRoute.of(route))


@router.delete("/routes/{name}", auth=needs(Permission.MANAGE), response={204: None})
def remove_route(request: ApiRequest, name: str) -> HttpResponse:
    """Handlers that it has queued already still run."""
    actions.remove_route(name, actor=request.auth)
    return no_content()


@router.get("/handlers", auth=needs(Permission.AUDIT), response=Page[ShownHandler])
def list_handlers(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """The handlers that a route can name."""
    return reply(page_by_offset(sorted(route_handlers()), query, ShownHandler.of))


@router.get(
    "/feedback/{uuid:feedback_id}/handlers",
    auth=needs(Permission.AUDIT),
    response=Page[ShownHandling],
)
def list_handlings(request: ApiRequest, feedback_id: UUID, query: Query[PageQuery]) -> HttpResponse:
    """Each handler's result on an event, or how its tries stand."""
    handlings = handlings_of(find_event(feedback_id, actor=request.auth).id)
    return reply(page_by_offset(handlings, query, lambda each: ShownHandling(**vars(each))))
