"""A request's buttons for sharing out the work. None of them depends on its content."""

from feedback.access.visitors import Visit
from reviews import actions
from reviews.console.views.buttons import button
from reviews.models import Request


@button
def claim(visit: Visit, request: Request) -> None:
    actions.claim_request(request.id, actor=visit.actor)


@button
def release(visit: Visit, request: Request) -> None:
    actions.release_request(request.id, actor=visit.actor)


@button
def assign(visit: Visit, request: Request) -> None:
    actions.assign_request(request.id, visit.POST.get("email") or None, actor=visit.actor)


@button
def prioritize(visit: Visit, request: Request) -> None:
    actions.prioritize_request(request.id, visit.POST.get("priority", ""), actor=visit.actor)


@button
def comment(visit: Visit, request: Request) -> None:
    text = visit.POST.get("text", "").replace("\r\n", "\n")
    actions.comment_on_request(request.id, text, actor=visit.actor)
