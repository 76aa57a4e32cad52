from django.http import HttpResponse
from ninja import Router

from feedback.access.api import ApiRequest, reply
from feedback.client.wire.base import Page
from reviews.servers import actions
from reviews.servers.models import Server
from reviews.servers.queries import servers_of
from reviews.servers.wire import ServerDraft, ShownServer

router = Router(tags=["LangGraph Servers"])


def _shown(server: Server) -> ShownServer:
    return ShownServer(**{name: getattr(server, name) for name in ShownServer.model_fields})


@router.get("/servers", response=Page[ShownServer])
def list_servers(request: ApiRequest) -> HttpResponse:
    """All of the project's servers, without their keys. For admins and auditors."""
    return reply(Page[ShownServer](items=[*map(_shown, servers_of(request.auth))]))


@router.put("/servers/{name}", response=ShownServer)
def save_server(request: ApiRequest, name: str, body: ServerDraft) -> HttpResponse:
    """Have the desk find a LangGraph Server's interrupted threads and resume them. For admins."""
    return reply(_shown(actions.save_server(name, body, actor=request.auth)))


@router.delete("/servers/{name}", response=ShownServer)
def remove_server(request: ApiRequest, name: str) -> HttpResponse:
    """Its requests stay, and answers to them wait until it is added again. For admins."""
    return reply(_shown(actions.remove_server(name, actor=request.auth)))
