"""The routes for LangGraph Servers."""

from datetime import datetime

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import Field

from feedback.access.api import ApiRequest, etag_of, needs, no_content, reply
from feedback.client.wire.base import Page, PageQuery, Wire
from feedback.db.paging import page_by_offset
from feedback.domain.actors import Permission
from reviews.delivery.langgraph_server import actions
from reviews.delivery.langgraph_server.actions import ServerDraft, find_server, servers_of
from reviews.delivery.langgraph_server.models import Server

router = Router(tags=["LangGraph Servers"])


class ShownServer(Wire):
    name: str
    url: str
    has_key: bool
    graph: str = Field(description="The `graph_id` of its requests.")
    scanned_at: datetime | None = Field(description="When it last listed its threads in full.")
    problem: str | None = Field(description="Why the latest scan failed.")


def _shown(server: Server) -> ShownServer:
    return ShownServer(**{name: getattr(server, name) for name in ShownServer.model_fields})


def _reply(server: Server) -> HttpResponse:
    """The ETag covers the sealed key, so that it changes with a key that is never shown."""
    response = reply(_shown(server))
    response["ETag"] = etag_of([server.url, server.sealed_key])
    return response


@router.get("/servers", auth=needs(Permission.AUDIT), response=Page[ShownServer])
def list_servers(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """By name, without their keys."""
    return reply(page_by_offset(servers_of(request.auth), query, _shown))


@router.get("/servers/{name}", auth=needs(Permission.AUDIT), response=ShownServer)
def get_server(request: ApiRequest, name: str) -> HttpResponse:
    return _reply(find_server(name, actor=request.auth))


@router.put("/servers/{name}", auth=needs(Permission.MANAGE), response=ShownServer)
def save_server(request: ApiRequest, name: str, body: ServerDraft) -> HttpResponse:
    """Have the desk find a LangGraph Server's interrupted threads and resume them."""
    return _reply(actions.save_server(name, body, actor=request.auth))


@router.delete("/servers/{name}", auth=needs(Permission.MANAGE), response={204: None})
def remove_server(request: ApiRequest, name: str) -> HttpResponse:
    """Its requests stay, and answers to them wait until it is added again."""
    actions.remove_server(name, actor=request.auth)
    return no_content()
