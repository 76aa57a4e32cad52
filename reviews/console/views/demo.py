from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.domain.actors import Permission


@require_POST
@members_only
def start_more(visit: Visit) -> HttpResponse:
    if not settings.IS_DEMO:
        raise Http404
    visit.actor.require(Permission.REVIEW)
    # Imported here because it loads LangGraph, which a real desk may never need.
    from reviews.demo import setup

    setup.start_more()
    return redirect("inbox")
