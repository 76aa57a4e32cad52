from functools import partial
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, needs, no_content, reply
from feedback.client.wire.base import Page, PageQuery
from feedback.db.paging import page_by_offset
from feedback.domain.actors import Permission
from notifications.webhooks import actions
from notifications.webhooks.queries import endpoints_of, find_endpoint, history_of
from notifications.webhooks.wire import (
    EndpointDraft,
    Rotation,
    ShownEndpoint,
    WebhookSend,
    present_send,
)
from notifications.wire import SendQuery

router = Router(tags=["Webhooks"])


@router.get("/webhooks", auth=needs(Permission.AUDIT), response=Page[ShownEndpoint])
def list_webhooks(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """By name, without their secrets."""
    show = partial(ShownEndpoint.of, reader=request.auth)
    return reply(page_by_offset(endpoints_of(request.auth), query, show))


@router.get("/webhooks/{name}", auth=needs(Permission.AUDIT), response=ShownEndpoint)
def get_webhook(request: ApiRequest, name: str) -> HttpResponse:
    return reply(ShownEndpoint.of(find_endpoint(name, actor=request.auth), reader=request.auth))


@router.put("/webhooks/{name}", auth=needs(Permission.MANAGE), response=ShownEndpoint)
def save_webhook(request: ApiRequest, name: str, body: EndpointDraft) -> HttpResponse:
    """Add or change an endpoint. A new one's `secret` is in this reply only."""
    endpoint, secret = actions.save_endpoint(name, body, actor=request.auth)
    return reply(ShownEndpoint.of(endpoint, secret, reader=request.auth))


@router.delete("/webhooks/{name}", auth=needs(Permission.MANAGE), response={204: None})
def remove_webhook(request: ApiRequest, name: str) -> HttpResponse:
    """What it was still owed is dropped."""
    actions.remove_endpoint(name, actor=request.auth)
    return no_content()


@router.post("/webhooks/{name}/rotate", auth=needs(Permission.MANAGE), response=ShownEndpoint)
def rotate_webhook_secret(
    request: ApiRequest, name: str, body: Rotation | None = None
) -> HttpResponse:
    """The new `secret` is in this reply only."""
    rotated = actions.rotate_secret(name, body or Rotation(), actor=request.auth)
    return reply(ShownEndpoint.of(*rotated, reader=request.auth))


@router.post("/webhooks/{name}/test", auth=needs(Permission.MANAGE), response={202: WebhookSend})
def send_webhook_test(request: ApiRequest, name: str) -> HttpResponse:
    """Queue a `webhook.test` message. The history shows how it went."""
    return reply(present_send(actions.send_test(name, actor=request.auth)), status=202)


@router.get("/webhooks/{name}/sends", auth=needs(Permission.AUDIT), response=Page[WebhookSend])
def list_webhook_sends(request: ApiRequest, name: str, query: Query[SendQuery]) -> HttpResponse:
    """The last 30 days, newest first."""
    history = history_of(find_endpoint(name, actor=request.auth))
    return reply(query.page_of(history, present_send))


@router.post(
    "/webhooks/{name}/sends/{uuid:send_id}/resend",
    auth=needs(Permission.MANAGE),
    response={202: WebhookSend},
)
def resend_webhook(request: ApiRequest, name: str, send_id: UUID) -> HttpResponse:
    """Send an entry again, under the same `webhook-id`."""
    return reply(present_send(actions.resend(name, send_id, actor=request.auth)), status=202)
