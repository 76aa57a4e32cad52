from django.db.models import prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.learning.queries.corrections import without_corrected
from feedback.records.scanning import scan
from reviews.console.leads import leads_for, page_named
from reviews.console.record.filters import PAGE_SIZE, Filters

PATIENCE_SECONDS = 0.4


@require_safe
@members_only
def browse(visit: Visit) -> HttpResponse:
    filters = Filters(visit.GET, visit.actor.project_id)
    try:
        query = filters.query()
    except Invalid as error:
        context = {"filters": filters, "refusal": error.detail}
        return render(visit, "record/browser.html", context, status=error.status)
    if named := page_named(query.text or "", visit):
        return redirect(named)
    found = scan(
        query,
        actor=visit.actor,
        patience=PATIENCE_SECONDS,
        first_batch=PAGE_SIZE + 1,
        narrowed=without_corrected,
    )
    prefetch_related_objects([event for event in found.events if event.is_request], "request")
    leads = leads_for(query.text or "", visit)
    return render(
        visit, "record/browser.html", {"filters": filters, "found": found, "leads": leads}
    )
