from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, reply
from feedback.client.wire.base import Page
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


@router.get("/webhooks", response=Page[ShownEndpoint])
def list_webhooks(request: ApiRequest) -> HttpResponse:
    """All of the project's endpoints, without their secrets. For admins and auditors."""
    return reply(Page[ShownEndpoint](items=[*map(ShownEndpoint.of, endpoints_of(request.auth))]))


@router.get("/webhooks/{name}", response=ShownEndpoint)
def get_webhook(request: ApiRequest, name: str) -> HttpResponse:
    return reply(ShownEndpoint.of(find_endpoint(name, actor=request.auth)))


@router.put("/webhooks/{name}", response={200: ShownEndpoint, 201: ShownEndpoint})
def save_webhook(request: ApiRequest, name: str, body: EndpointDraft) -> HttpResponse:
    """Add or change an endpoint. A new one's `secret` is in this reply only. For admins."""
    endpoint, secret = actions.save_endpoint(name, body, actor=request.auth)
    return reply(ShownEndpoint.of(endpoint, secret), status=201 if secret else 200)


@router.delete("/webhooks/{name}", response=ShownEndpoint)
def remove_webhook(request: ApiRequest, name: str) -> HttpResponse:
    """What it was still owed is dropped. For admins."""
    return reply(ShownEndpoint.of(actions.remove_endpoint(name, actor=request.auth)))


@router.post("/webhooks/{name}/rotate", response=ShownEndpoint)
def rotate_webhook_secret(
    request: ApiRequest, name: str, body: Rotation | None = None
) -> HttpResponse:
    """The new `secret` is in this reply only. For admins."""
    rotated = actions.rotate_secret(name, body or Rotation(), actor=request.auth)
    return reply(ShownEndpoint.of(*rotated))


@router.post("/webhooks/{name}/test", response={202: WebhookSend})
def send_webhook_test(request: ApiRequest, name: str) -> HttpResponse:
    """Queue a `webhook.test` message. The history shows how it went. For admins."""
    return reply(present_send(actions.send_test(name, actor=request.auth)), status=202)


@router.get("/webhooks/{name}/sends", response=Page[WebhookSend])
def list_webhook_sends(request: ApiRequest, name: str, query: Query[SendQuery]) -> HttpResponse:
    """The last 30 days, newest first. For admins and auditors."""
    history = history_of(find_endpoint(name, actor=request.auth))
    return reply(query.page_of(history, present_send))


@router.post("/webhooks/{name}/sends/{uuid:send_id}/resend", response={202: WebhookSend})
def resend_webhook(request: ApiRequest, name: str, send_id: UUID) -> HttpResponse:
    """Send an entry again, under the same `webhook-id`. For admins."""
    return reply(present_send(actions.resend(name, send_id, actor=request.auth)), status=202)
