"""A request's buttons for sharing out the work. None of them depends on its content."""

from feedback.access.visitors import Visit
from reviews import actions
from reviews.console.drafts import PageDraft, keep_ballot
from reviews.console.views.buttons import button
from reviews.models import Request


@button
def claim(visit: Visit, request: Request) -> None:
    keep_ballot(visit, request, visit.POST)
    actions.claim_request(request.id, actor=visit.actor)


@button
def release(visit: Visit, request: Request) -> None:
    keep_ballot(visit, request, visit.POST)
    actions.release_request(request.id, actor=visit.actor)


@button
def assign(visit: Visit, request: Request) -> None:
    keep_ballot(visit, request, visit.POST)
    actions.assign_request(request.id, visit.POST.get("email") or None, actor=visit.actor)


@button
def prioritize(visit: Visit, request: Request) -> None:
    keep_ballot(visit, request, visit.POST)
    actions.prioritize_request(request.id, visit.POST.get("priority", ""), actor=visit.actor)


@button
def comment(visit: Visit, request: Request) -> None:
    keep_ballot(visit, request, visit.POST)
    text = visit.POST.get("text", "").replace("\r\n", "\n")
    actions.comment_on_request(request.id, text, actor=visit.actor)
    rest = visit.POST.copy()
    rest["text"], rest["draft"] = "", PageDraft(visit, [request.id]).version
    keep_ballot(visit, request, rest)
