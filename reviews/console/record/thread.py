import re

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid, NotFound
from feedback.domain.actors import Permission
from feedback.records import tombstones
from feedback.records.tombstones import Kind
from reviews.console.queries import threads_of
from reviews.console.record.story import story_of


@require_safe
@members_only
def thread(visit: Visit, thread_id: str) -> HttpResponse:
    cursor = visit.GET.get("cursor") or "0"
    if not re.fullmatch("[0-9]{1,18}", cursor):
        raise Invalid.fields([("cursor", "must be a position in the log")])
    story = story_of(thread_id, after=int(cursor), actor=visit.actor)
    threads = list(threads_of(visit.actor).filter(name=thread_id).order_by("graph"))
    erased_at = tombstones.erased_at(visit.actor.project_id, (Kind.CONVERSATION, thread_id))
    # Others would learn that a thread existed which they may never have been allowed to see.
    is_told = erased_at is not None and visit.actor.can(Permission.AUDIT)
    if not story.moments and not threads and not is_told:
        raise NotFound("This project has no such thread.")
    graphs = {each.graph for each in threads} | {e.graph_id for e in story.events if e.graph_id}
    context = {
        "thread_id": thread_id,
        "story": story,
        "threads": threads,
        "erased_at": erased_at,
        "graphs": sorted(graphs),
        "subjects": sorted({event.subject_id for event in story.events if event.subject_id}),
        "waiting": [request for request in story.requests if request.is_pending],
    }
    return render(visit, "record/thread.html", context)
