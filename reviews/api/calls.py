"""The routes for tool calls, which `guarded`, the MCP gateway and coding agents' hooks use."""

from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.client.wire.calls import (
    CallDraft,
    CallHolder,
    CallReply,
    CallReport,
    CallStatus,
    CallWait,
    CallWithdrawal,
)
from feedback.client.wire.threads import Lease
from feedback.domain.actors import Permission
from feedback.work.live import wait_for
from reviews.api.requests import check_size_without_files
from reviews.delivery.calls import actions
from reviews.live import request_group
from reviews.wire import requests_as_wire

router = Router(tags=["Tool calls"])


def _reply_with(call: actions.CallState, request: ApiRequest, *, status: int = 200) -> HttpResponse:
    (shown,) = requests_as_wire([call.request], actor=request.auth)
    said = CallReply(status=call.status, request=shown, claim=call.claim, refusal=call.refusal)
    return reply(said, status=status)


@router.post("/calls", auth=needs(Permission.WRITE), response={201: CallReply, 200: CallReply})
def file_call(request: ApiRequest, body: CallDraft) -> HttpResponse:
    """Ask whether a tool may run. With `holder`, a call that is decided is claimed at once."""
    check_size_without_files(request, body)
    call, is_new = actions.file_call(body, actor=request.auth)
    return _reply_with(call, request, status=201 if is_new else 200)


@router.get("/calls/{uuid:request_id}", auth=needs(Permission.WRITE), response=CallReply)
def get_call(request: ApiRequest, request_id: UUID, query: Query[CallWait]) -> HttpResponse:
    """With `wait`, answers once the call is neither pending nor running. It claims nothing."""
    call = actions.read_call(request_id, actor=request.auth)
    wait = query.wait if call.status in {CallStatus.PENDING, CallStatus.RUNNING} else 0
    return wait_for(_reply_with(call, request), request_group(request_id), wait)


@router.post("/calls/{uuid:request_id}/claim", auth=needs(Permission.WRITE), response=CallReply)
def claim_call(request: ApiRequest, request_id: UUID, body: CallHolder) -> HttpResponse:
    """Take the answer. Run the tool only if the `status` is `claimed`, which one holder gets."""
    return _reply_with(actions.claim_call(request_id, body.holder, actor=request.auth), request)


@router.post("/calls/{uuid:request_id}/withdraw", auth=needs(Permission.WRITE), response=CallReply)
def withdraw_call(
    request: ApiRequest, request_id: UUID, body: CallWithdrawal | None = None
) -> HttpResponse:
    """Cancel a pending call, or end an answer that has not been used."""
    call = actions.withdraw_call(request_id, body or CallWithdrawal(), actor=request.auth)
    return _reply_with(call, request)


@router.post("/calls/renew", auth=needs(Permission.WRITE), response=Lease)
def renew_call(request: ApiRequest, body: CallHolder) -> HttpResponse:
    """Keep the lease while the tool runs. 409 once the outcome has been recorded as unknown."""
    return reply(actions.renew_call(body.holder, actor=request.auth))


@router.post("/calls/report", auth=needs(Permission.WRITE), response=CallReply)
def report_call(request: ApiRequest, body: CallReport) -> HttpResponse:
    """Say how the holder's call ended. It is taken even after the lease has lapsed."""
    return _reply_with(actions.report_call(body, actor=request.auth), request)
