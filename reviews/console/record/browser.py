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
        context = {"filters": filters, "found": scan(filters.query(), actor=visit.actor)}
    except Invalid as error:
        context = {"filters": filters, "refusal": error.detail}
        return render(visit, "record/browser.html", context, status=error.status)
    return render(visit, "record/browser.html", context)
