"""The API routes for sources, their messages, and the thumbs button."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router
from ninja.decorators import decorate_view
from ninja.security import HttpBearer

from feedback.access.api import ApiRequest, needs, no_content, reply
from feedback.client.wire.base import Page, PageQuery
from feedback.client.wire.buttons import Button, ButtonToken, ButtonVote, CastVote
from feedback.db.paging import page_by_offset
from feedback.domain.actors import Permission
from feedback.sources import actions, buttons
from feedback.sources.buttons import cast_vote, mint_token
from feedback.sources.messages import receive_message
from feedback.sources.queries import find_source, sources_of
from feedback.sources.signing import HEADERS
from feedback.sources.wire import Received, ShownSource, SourceDraft, SourceRotation

router = Router(tags=["Capture adapters"])

# The body is left to the view, which must verify it before anything parses it.
_MESSAGE = {
    "parameters": [
        {"in": "header", "name": name, "required": True, "schema": {"type": "string"}}
        for name in HEADERS
    ],
    "requestBody": {
        "required": True,
        "description": "A signal's fields, by themselves or as the `data` of an envelope.",
        "content": {"application/json": {"schema": {"type": "object"}}},
    },
}
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}


@router.get("/sources", auth=needs(Permission.AUDIT), response=Page[ShownSource])
def list_sources(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """By name, without their secrets."""
    return reply(page_by_offset(sources_of(request.auth), query, ShownSource.of))


@router.get("/sources/{name}", auth=needs(Permission.AUDIT), response=ShownSource)
def get_source(request: ApiRequest, name: str) -> HttpResponse:
    return reply(ShownSource.of(find_source(name, actor=request.auth)))


@router.put("/sources/{name}", auth=needs(Permission.MANAGE), response=ShownSource)
def save_source(request: ApiRequest, name: str, body: SourceDraft) -> HttpResponse:
    """Add a source, or change its defaults. A new `secret` is in this reply only."""
    saved = actions.save_source(name, body, actor=request.auth)
    return reply(ShownSource.of(saved.source, saved.secret))


@router.delete("/sources/{name}", auth=needs(Permission.MANAGE), response={204: None})
def remove_source(request: ApiRequest, name: str) -> HttpResponse:
    """Its address stops working, and its signals stay."""
    actions.remove_source(name, actor=request.auth)
    return no_content()


@router.post("/sources/{name}/rotate", auth=needs(Permission.MANAGE), response=ShownSource)
def rotate_source_secret(
    request: ApiRequest, name: str, body: SourceRotation | None = None
) -> HttpResponse:
    """A new `secret` is in this reply only."""
    saved = actions.rotate_secret(name, body or SourceRotation(), actor=request.auth)
    return reply(ShownSource.of(saved.source, saved.secret))


@router.post(
    "/incoming/{uuid:source_id}",
    auth=None,
    response={201: Received, 200: Received},
    openapi_extra=_MESSAGE,
)
def receive_signal(request: HttpRequest, source_id: UUID) -> HttpResponse:
    """Record a signal, signed as Standard Webhooks. A repeated `webhook-id` answers 200."""
    signal, is_new = receive_message(source_id, request.headers, request.body)
    return reply(Received(id=signal.id), status=201 if is_new else 200)


@router.post("/button-tokens", auth=needs(Permission.WRITE), response={201: ButtonToken})
def mint_button_token(request: ApiRequest, body: Button) -> HttpResponse:
    """A token with which a browser can vote on one artifact. No personal token can mint one."""
    return reply(mint_token(body, actor=request.auth), status=201)


class ButtonAuth(HttpBearer):
    openapi_description = "A token from `POST /button-tokens`. It is safe to put in a page."

    def authenticate(self, request: HttpRequest, token: str) -> buttons.ButtonVoter:
        return buttons.voter_with(token.strip())

    def __call__(self, request: HttpRequest) -> Any:
        """Refuse a missing header here, because the API's usual refusal would ask for a key."""
        return super().__call__(request) or buttons.voter_with("")


class VoteRequest(HttpRequest):
    auth: buttons.ButtonVoter


def _open_to_any_origin(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A page must be able to read refusals too. With the origin `*`, a browser sends no cookie."""

    @wraps(view)
    def opened(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response = view(request, **arguments)
        response["Access-Control-Allow-Origin"] = "*"
        return response

    return opened


@router.post("/votes", auth=ButtonAuth(), response=CastVote)
@decorate_view(_open_to_any_origin)
def cast_button_vote(request: VoteRequest, body: ButtonVote) -> HttpResponse:
    """Takes a button's token, and never a key. A repeat changes nothing."""
    return reply(cast_vote(request.auth.terms, body, actor=request.auth.actor))


@router.api_operation(["OPTIONS"], "/votes", auth=None, include_in_schema=False)
@decorate_view(_open_to_any_origin)
def allow_votes(request: HttpRequest) -> HttpResponse:
    return HttpResponse(headers=_PREFLIGHT)
