import re
from dataclasses import replace

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.db.transactions import snapshot
from feedback.domain.queue_names import queue_key
from reviews.console.display.triage import rows_of
from reviews.console.leads import leads_for, page_named
from reviews.console.queries import graph_names, just_decided, queue_names
from reviews.presentation.listing import PRIORITIES, VIEWS, Listing
from reviews.presentation.outcomes import example_commands
from reviews.queries import requests_of

PAGE_SIZE = 50


@require_safe
@members_only
@snapshot()  # A page is cut to its count, so a row filed between the two would push one off it.
def inbox(visit: Visit) -> HttpResponse:
    listing, actor = Listing.named_in(visit.GET), visit.actor
    if named := page_named(listing.q, visit):
        return redirect(named)
    requests, number = listing.requests(actor).select_related("delivery__thread"), _number(visit)
    counted = requests if listing.is_counted else requests[: number * PAGE_SIZE + 1]
    page = Paginator(counted, PAGE_SIZE).get_page(number)
    queues = queue_names(actor)
    context = {
        "listing": listing,
        "page": page,
        "leads": leads_for(listing.q, visit),
        "rows": rows_of(list(page), actor=actor),
        "tabs": [_tab(replace(listing, view=view), visit) for view in VIEWS],
        "filters": [
            _filter("queue", "Any queue", queues, listing.queue),
            _filter("priority", "Any priority", PRIORITIES, listing.priority),
            _filter("graph", "Any graph", graph_names(actor), listing.graph),
        ],
        "is_new": not page.paginator.count and not requests_of(actor).exists(),
        # A misspelt queue is empty too, and must not pass for one that was cleared.
        "is_known_queue": queue_key(listing.queue) in map(queue_key, queues),
        "example": example_commands(visit.member.project.slug),
        "just_decided": just_decided(visit),
    }
    return render(visit, "inbox/inbox.html", context)


def _number(visit: Visit) -> int:
    given = visit.GET.get("page", "")
    return int(given) if re.fullmatch("[1-9][0-9]{0,8}", given) else 1


def _tab(listing: Listing, visit: Visit) -> dict[str, object]:
    count = None if listing.view == "decided" else listing.requests(visit.actor).count()
    return {"listing": listing, "label": VIEWS[listing.view], "count": count}


def _filter(name: str, label: str, options: list[str], chosen: str) -> dict[str, object]:
    listed = [*options, chosen] if chosen and chosen not in options else options
    return {"name": name, "label": label, "options": listed, "chosen": chosen}
