"""A request's other buttons: Cancel, Retry, Dismiss and Ask again."""

from uuid import UUID

from feedback.access.visitors import Visit
from feedback.client.errors import Conflict, NotFound
from feedback.client.wire.requests import Cancellation
from reviews.actions import cancel_request
from reviews.console.display.standing import delivery_of
from reviews.console.views.buttons import button
from reviews.models import Request
from reviews.resume import recovery


@button
def cancel(visit: Visit, request: Request) -> Request:
    _check_unchanged(visit, request)
    reason = Cancellation.from_input({"reason": visit.POST.get("reason")}).reason
    return cancel_request(request.id, reason=reason, actor=visit.actor)


@button
def retry(visit: Visit, request: Request) -> Request:
    _check_unchanged(visit, request)
    recovery.retry_delivery(_delivery_id(request), actor=visit.actor)
    return request


@button
def dismiss(visit: Visit, request: Request) -> Request:
    _check_unchanged(visit, request)
    recovery.dismiss_delivery(_delivery_id(request), actor=visit.actor)
    return request


@button
def ask_again(visit: Visit, request: Request) -> Request:
    _check_unchanged(visit, request)
    return recovery.ask_again(request.id, actor=visit.actor)


def _check_unchanged(visit: Visit, request: Request) -> None:
    if visit.POST.get("digest") != request.digest:
        raise Conflict("This request changed while you were reading it. Read it again.")


def _delivery_id(request: Request) -> UUID:
    if (delivery := delivery_of(request)) is None:
        raise NotFound("This request has no delivery.")
    return delivery.id
