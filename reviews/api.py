from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, reply
from feedback.client.wire.base import Page
from feedback.client.wire.requests import (
    Ballot,
    Cancellation,
    RequestDraft,
    RequestQuery,
    ReviewRequest,
    Wait,
)
from feedback.domain.actors import Permission
from feedback.log.live import wait_for
from reviews import actions, queries
from reviews.domain.policy import Policy
from reviews.live import request_group
from reviews.models import Request
from reviews.presenting import present

router = Router(tags=["Requests"])


class NamedPolicy(Policy):
    name: str


def reply_with(found: Request, request: ApiRequest, *, status: int = 200) -> HttpResponse:
    return reply(present([found], actor=request.auth)[0], status=status)


@router.post("/requests", response={201: ReviewRequest, 200: ReviewRequest})
def file_request(request: ApiRequest, body: RequestDraft) -> HttpResponse:
    """Ask a person. The caller waits or listens for the answer; there is no delivery."""
    filed, created = actions.file_request(body, actor=request.auth)
    return reply_with(filed, request, status=201 if created else 200)


@router.get("/requests", response=Page[ReviewRequest])
def list_requests(request: ApiRequest, query: Query[RequestQuery]) -> HttpResponse:
    return reply(queries.search_requests(query, actor=request.auth))


@router.get("/requests/{uuid:request_id}", response=ReviewRequest)
def get_request(request: ApiRequest, request_id: UUID, query: Query[Wait]) -> HttpResponse:
    """With `wait`, answers as soon as the request is decided or delivered, or when time is up."""
    request.auth.require(Permission.READ)
    (shown,) = present([queries.find_request(request_id, actor=request.auth)], actor=request.auth)
    if shown.has_reached(query.until):
        return reply(shown)
    return wait_for(reply(shown), request_group(request_id), query.wait)


@router.post("/requests/{uuid:request_id}/decisions", response=ReviewRequest)
def decide(request: ApiRequest, request_id: UUID, body: Ballot) -> HttpResponse:
    """Needs a reviewer's token or the `decide` scope, and the `digest` of what was shown."""
    return reply_with(actions.decide(request_id, body, actor=request.auth), request)


@router.post("/requests/{uuid:request_id}/cancel", response=ReviewRequest)
def cancel_request(
    request: ApiRequest, request_id: UUID, body: Cancellation | None = None
) -> HttpResponse:
    reason = body.reason if body else None
    return reply_with(
        actions.cancel_request(request_id, reason=reason, actor=request.auth), request
    )


@router.put("/queues/{path:name}", response=NamedPolicy, tags=["Queues"])
def save_queue(request: ApiRequest, name: str, body: Policy) -> HttpResponse:
    """Create a queue, or replace its policy. For admins."""
    queue = actions.save_queue(name, body, actor=request.auth)
    return reply(NamedPolicy.from_reply({"name": queue.name, **queue.policy}))
