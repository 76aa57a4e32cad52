"""The page that lists live grants, and the button that revokes one."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.wire.grants import GrantQuery
from reviews.actions.grants import revoke_grant
from reviews.policy.grants import search_grants
from reviews.presentation.grants import as_shown

_MOST_LISTED = 200


@require_safe
@members_only
def grants(visit: Visit) -> HttpResponse:
    live = search_grants(GrantQuery(), actor=visit.actor).select_related("request")
    found = list(live.order_by("-position")[: _MOST_LISTED + 1])
    context = {
        "grants": as_shown(found[:_MOST_LISTED], actor=visit.actor),
        "has_more": len(found) > _MOST_LISTED,
    }
    return render(visit, "grants/grants.html", context)


@require_POST
@members_only
def revoke(visit: Visit, grant_id: UUID) -> HttpResponse:
    revoke_grant(grant_id, actor=visit.actor)
    messages.success(visit, "The grant has ended. It will approve no more calls.")
    return redirect("grants")
