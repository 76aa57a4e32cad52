"""The API routes for channels and sends."""

from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.client.wire.base import Page, PageQuery
from feedback.db.paging import page_by_offset
from feedback.domain.actors import Permission
from notifications import actions
from notifications.channels import channels
from notifications.queries import channel_status, failing, sends_of
from notifications.wire import Retried, SendQuery, ShownChannel, ShownSend

router = Router(tags=["Notifications"])


@router.get("/channels", auth=needs(Permission.AUDIT), response=Page[ShownChannel])
def list_channels(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """Each channel, its last error and its latest tests."""
    statuses = [channel_status(channel, actor=request.auth) for channel in channels.values()]
    return reply(page_by_offset(statuses, query, ShownChannel.of))


@router.post("/channels/{name}/test", auth=needs(Permission.MANAGE), response={202: ShownChannel})
def send_channel_test(request: ApiRequest, name: str) -> HttpResponse:
    """Queue a test message. `GET /channels` shows how it went."""
    channel = actions.send_test(name, actor=request.auth)
    return reply(ShownChannel.of(channel_status(channel, actor=request.auth)), status=202)


@router.get("/sends/failed", auth=needs(Permission.AUDIT), response=Page[ShownSend])
def list_failed_sends(request: ApiRequest, query: Query[SendQuery]) -> HttpResponse:
    """Sends that failed or are backing off, newest first."""
    return reply(query.page_of(failing(sends_of(request.auth)), ShownSend.of))


@router.post("/sends/failed/retry", auth=needs(Permission.MANAGE), response=Retried)
def retry_failed_sends(request: ApiRequest) -> HttpResponse:
    """Try all of them again now."""
    return reply(Retried(retried=actions.retry_all(actor=request.auth)))


@router.post("/sends/{uuid:send_id}/retry", auth=needs(Permission.MANAGE), response=ShownSend)
def retry_send(request: ApiRequest, send_id: UUID) -> HttpResponse:
    """Give a send a fresh set of tries, under the same id."""
    return reply(ShownSend.of(actions.retry_send(send_id, actor=request.auth)))


@router.post("/sends/{uuid:send_id}/dismiss", auth=needs(Permission.MANAGE), response=ShownSend)
def dismiss_send(request: ApiRequest, send_id: UUID) -> HttpResponse:
    """Stop listing a notification that has failed for good."""
    return reply(ShownSend.of(actions.dismiss_send(send_id, actor=request.auth)))
