"""Deciding several requests at once. An inbox row is only a glimpse, so each is shown whole."""

from contextlib import suppress
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.client.wire.requests import MAX_BULK_ITEMS, BulkBallot
from feedback.domain.actors import Permission
from reviews.actions import decide_many
from reviews.actions.closing import already_closed
from reviews.console.display.cards import cards_of
from reviews.console.listing import Listing
from reviews.console.rights import why_not_decide
from reviews.console.views.bulk_results import redirect_to_results
from reviews.models import Request
from reviews.queries import requests_of, why_not_in_bulk


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def bulk(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.REVIEW)
    if visit.method != "POST":
        return _show(visit)
    try:
        ballot = _read_ballot(visit)
    except Invalid as error:
        messages.error(visit, error.detail if "item" in visit.POST else "No request is ticked.")
        return _show(visit, status=error.status)
    return redirect_to_results(visit, ballot, decide_many(ballot, actor=visit.actor))


def _read_ballot(visit: Visit) -> BulkBallot:
    pairs = (item.partition(":") for item in visit.POST.getlist("item"))
    items = [{"request_id": request_id, "digest": digest} for request_id, _, digest in pairs]
    names = ("decision", "comment", "note")
    given = {name: visit.POST.get(name, "").replace("\r\n", "\n") or None for name in names}
    return BulkBallot.from_input({"items": items, **given})


def _show(visit: Visit, *, status: int = 200) -> HttpResponse:
    shown, left_out = [], []
    for request in _chosen(visit):
        revision = request.latest_revision()
        if not request.is_pending:
            left_out.append((request, already_closed(request).detail))
        elif why := why_not_decide(request, visit.actor) or why_not_in_bulk(request, revision):
            left_out.append((request, why))
        else:
            shown.append((request, cards_of(request, revision)))
    context = {"shown": shown, "left_out": left_out, "listing": Listing.named_in(visit.GET)}
    return render(visit, "policy/bulk.html", context, status=status)


def _chosen(visit: Visit) -> list[Request]:
    ids = []
    for text in visit.GET.getlist("id")[:MAX_BULK_ITEMS]:
        with suppress(ValueError):
            ids.append(UUID(text))
    found = requests_of(visit.actor).select_related("thread").in_bulk(ids)
    return [found[request_id] for request_id in dict.fromkeys(ids) if request_id in found]
