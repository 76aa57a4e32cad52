from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from reviews.console.queries import graphs_of, threads_of
from reviews.presentation.listing import undelivered
from reviews.presentation.outcomes import example_commands, start_commands

_MOST_LISTED = 50


@require_safe
@members_only
def graphs(visit: Visit) -> HttpResponse:
    project = visit.member.project
    flagged = undelivered(visit.actor).select_related("delivery__thread")
    troubled = threads_of(visit.actor).filter(problem__isnull=False)
    context = {
        "graphs": [(g, start_commands(project.slug, g.name)) for g in graphs_of(visit.actor)],
        "example": example_commands(project.slug),
        "flagged": flagged[:_MOST_LISTED],
        "flagged_count": flagged.count(),
        "threads": troubled.order_by("graph", "name")[:_MOST_LISTED],
        "thread_count": troubled.count(),
    }
    return render(visit, "graphs/graphs.html", context)
