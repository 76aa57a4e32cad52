from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, reply
from feedback.client.errors import DeskError
from feedback.client.wire.base import Page, PageQuery
from feedback.client.wire.requests import (
    Assignment,
    Ballot,
    BulkBallot,
    BulkOutcome,
    BulkReply,
    Cancellation,
    Comment,
    CommentDraft,
    Prioritization,
    RequestDraft,
    RequestQuery,
    RequestState,
    ReviewRequest,
    Wait,
)
from feedback.domain.actors import Permission
from feedback.log.live import wait_for
from reviews import actions, queries
from reviews.live import request_group
from reviews.models import Request
from reviews.presenting import present

router = Router(tags=["Requests"])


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


@router.post("/decisions", response=BulkReply)
def decide_many(request: ApiRequest, body: BulkBallot) -> HttpResponse:
    """Where queues allow it. Each item gets the request's `state` or an `error`, in order."""
    outcomes = actions.decide_many(body, actor=request.auth)
    items = [
        BulkOutcome(request_id=item.request_id, error=outcome.as_problem())
        if isinstance(outcome, DeskError)
        else BulkOutcome(request_id=item.request_id, state=RequestState(outcome.state))
        for item, outcome in zip(body.items, outcomes, strict=True)
    ]
    return reply(BulkReply(items=items), exclude_none=True)


@router.post("/requests/{uuid:request_id}/claim", response=ReviewRequest)
def claim_request(request: ApiRequest, request_id: UUID) -> HttpResponse:
    """Tell the others that you are looking into it. 409 while someone else's claim holds."""
    return reply_with(actions.claim_request(request_id, actor=request.auth), request)


@router.post("/requests/{uuid:request_id}/release", response=ReviewRequest)
def release_request(request: ApiRequest, request_id: UUID) -> HttpResponse:
    return reply_with(actions.release_request(request_id, actor=request.auth), request)


@router.post("/requests/{uuid:request_id}/assign", response=ReviewRequest)
def assign_request(request: ApiRequest, request_id: UUID, body: Assignment) -> HttpResponse:
    return reply_with(actions.assign_request(request_id, body.email, actor=request.auth), request)


@router.post("/requests/{uuid:request_id}/prioritize", response=ReviewRequest)
def prioritize_request(request: ApiRequest, request_id: UUID, body: Prioritization) -> HttpResponse:
    changed = actions.prioritize_request(request_id, body.priority, actor=request.auth)
    return reply_with(changed, request)


@router.post("/requests/{uuid:request_id}/comments", response={201: ReviewRequest})
def comment_on_request(request: ApiRequest, request_id: UUID, body: CommentDraft) -> HttpResponse:
    """For the other people. Agents never see it."""
    found = actions.comment_on_request(request_id, body.text, actor=request.auth)
    return reply_with(found, request, status=201)


@router.get("/requests/{uuid:request_id}/comments", response=Page[Comment])
def list_comments(request: ApiRequest, request_id: UUID, query: Query[PageQuery]) -> HttpResponse:
    """Oldest first. Needs a person's token."""
    return reply(queries.comments_on(request_id, query, actor=request.auth))
