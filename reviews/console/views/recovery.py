"""A request's other buttons: Cancel, Retry, Dismiss and Ask again."""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from feedback.access.visitors import View, Visit, members_only
from feedback.client.errors import Conflict, Invalid, NotFound
from feedback.client.wire.requests import Cancellation
from reviews.actions import cancel_request
from reviews.console.display.standing import delivery_of
from reviews.console.listing import Listing
from reviews.console.queries import open_request
from reviews.models import Request
from reviews.resume import recovery


def _button(act: Callable[[Visit, Request], Request]) -> View:
    """A view that acts on a request, and then shows the request that `act` returns."""

    @require_POST
    @members_only
    @wraps(act)
    def view(visit: Visit, request_id: UUID) -> HttpResponse:
        request = open_request(visit, request_id)
        try:
            if visit.POST.get("digest") != request.digest:
                raise Conflict("This request changed while you were reading it. Read it again.")
            request = act(visit, request)
        except (Conflict, Invalid) as error:
            messages.error(visit, error.detail)
        return redirect(request.get_absolute_url() + Listing.named_in(visit.GET).query())

    return view


@_button
def cancel(visit: Visit, request: Request) -> Request:
    reason = Cancellation.from_input({"reason": visit.POST.get("reason")}).reason
    return cancel_request(request.id, reason=reason, actor=visit.actor)


@_button
def retry(visit: Visit, request: Request) -> Request:
    recovery.retry_delivery(_delivery_id(request), actor=visit.actor)
    return request


@_button
def dismiss(visit: Visit, request: Request) -> Request:
    recovery.dismiss_delivery(_delivery_id(request), actor=visit.actor)
    return request


@_button
def ask_again(visit: Visit, request: Request) -> Request:
    return recovery.ask_again(request.id, actor=visit.actor)


def _delivery_id(request: Request) -> UUID:
    if (delivery := delivery_of(request)) is None:
        raise NotFound("This request has no delivery.")
    return delivery.id
