"""A request's buttons for sharing out the work. None of them depends on its content."""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from feedback.access.visitors import View, Visit, members_only
from feedback.client.errors import Conflict, Invalid
from reviews import actions
from reviews.console.listing import Listing
from reviews.console.queries import open_request


def _button(act: Callable[[Visit, UUID], None]) -> View:
    @require_POST
    @members_only
    @wraps(act)
    def view(visit: Visit, request_id: UUID) -> HttpResponse:
        request = open_request(visit, request_id)
        try:
            act(visit, request.id)
        except (Conflict, Invalid) as error:
            messages.error(visit, error.detail)
        return redirect(request.get_absolute_url() + Listing.named_in(visit.GET).query())

    return view


@_button
def claim(visit: Visit, request_id: UUID) -> None:
    actions.claim_request(request_id, actor=visit.actor)


@_button
def release(visit: Visit, request_id: UUID) -> None:
    actions.release_request(request_id, actor=visit.actor)


@_button
def assign(visit: Visit, request_id: UUID) -> None:
    actions.assign_request(request_id, visit.POST.get("email") or None, actor=visit.actor)


@_button
def prioritize(visit: Visit, request_id: UUID) -> None:
    actions.prioritize_request(request_id, visit.POST.get("priority", ""), actor=visit.actor)


@_button
def comment(visit: Visit, request_id: UUID) -> None:
    text = visit.POST.get("text", "").replace("\r\n", "\n")
    actions.comment_on_request(request_id, text, actor=visit.actor)
