"""Reads that several of the console's pages share."""

from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from feedback.access.visitors import Visit, enter
from feedback.client.errors import NotFound
from feedback.domain.actors import Actor
from reviews.models import Request, Thread
from reviews.ownership import requests_hidden_from
from reviews.queries import requests_of, require_visible


def open_request(visit: Visit, request_id: UUID) -> Request:
    """Finds a request in any of the visitor's projects, and switches them to that project."""
    by_project = {member.project_id: member for member in visit.memberships}
    found = Request.objects.filter(project__in=by_project, pk=request_id)
    request = found.select_related("event", "queue", "thread", "delivery__thread").first()
    if request is None:
        raise NotFound("There is no such request in any of your projects.")
    enter(visit, by_project[request.project_id])
    require_visible(request, visit.actor)
    return request


def just_decided(visit: Visit) -> Request | None:
    """The request that a reviewer has come from, whose outcome they may still want to see."""
    try:
        request_id = UUID(visit.GET.get("after", ""))
    except ValueError:
        return None
    return requests_of(visit.actor).select_related("delivery__thread").filter(pk=request_id).first()


def threads_of(actor: Actor) -> QuerySet[Thread]:
    """The project's threads, without those that have a request which the actor may not see."""
    hidden = requests_hidden_from(actor).filter(thread=OuterRef("pk"))
    return Thread.objects.filter(~Exists(hidden), project=actor.project_id)
