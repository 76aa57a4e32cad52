"""The views behind a request's buttons, other than those that decide."""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from feedback.access.visitors import View, Visit, members_only
from feedback.client.errors import Conflict, Invalid
from reviews.console.queries import open_request
from reviews.models import Request
from reviews.presentation.listing import Listing


def button(act: Callable[[Visit, Request], Request | None]) -> View:
    """Acts on a request, and then shows it, or the one that `act` returns."""

    @require_POST
    @members_only
    @wraps(act)
    def view(visit: Visit, request_id: UUID) -> HttpResponse:
        request = open_request(visit, request_id)
        try:
            request = act(visit, request) or request
        except (Conflict, Invalid) as error:
            messages.error(visit, error.detail)
        return redirect(request.get_absolute_url() + Listing.named_in(visit.GET).query())

    return view
