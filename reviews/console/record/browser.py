from django.db.models import prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from reviews.console.record.filters import Filters
from reviews.console.record.scanning import scan


@require_safe
@members_only
def browse(visit: Visit) -> HttpResponse:
    filters = Filters(visit.GET)
    try:
        found = scan(filters.query(), actor=visit.actor)
    except Invalid as error:
        context = {"filters": filters, "refusal": error.detail}
        return render(visit, "record/browser.html", context, status=error.status)
    prefetch_related_objects([event for event in found.events if event.is_request], "request")
    return render(visit, "record/browser.html", {"filters": filters, "found": found})
