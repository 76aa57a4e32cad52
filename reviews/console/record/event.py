"""One event's page: reading it, and moving it along its lifecycle."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from feedback.access.visitors import Visit, enter, members_only
from feedback.client.errors import DeskError, Invalid, NotFound
from feedback.client.wire.events import MOVE_VERBS, FeedbackStatus, Move
from feedback.domain.actors import Permission
from feedback.domain.lifecycle import MOVES
from feedback.learning.console.reactions import signals_on
from feedback.provenance.queries import why_of
from feedback.records.actions import move_feedback
from feedback.records.models import Event
from feedback.records.visibility import require_reader
from feedback.routing.actions import retry_handler
from feedback.routing.queries import handlings_of
from reviews.console.display import events
from reviews.models import Request
from reviews.presentation.excerpts import is_long
from reviews.presentation.values import rows_of

_BUTTONS = {FeedbackStatus.HANDLED: "Mark as handled", FeedbackStatus.CANCELLED: "Cancel it"}


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def event(visit: Visit, event_id: UUID) -> HttpResponse:
    found = _open(visit, event_id)
    if visit.method != "POST":
        return _show(visit, found)
    visit.actor.require(Permission.WRITE)
    try:
        done = _retry(visit, found) if "retry" in visit.POST else _move(visit, found)
    except DeskError as error:
        return _show(visit, _open(visit, event_id), refusal=error.detail, status=error.status)
    messages.success(visit, done)
    if "retry" in visit.POST and _typed_in(visit):  # A redirect would drop the text.
        return _show(visit, _open(visit, event_id))
    return redirect("event", event_id)


def _move(visit: Visit, event: Event) -> str:
    seen = visit.POST.get("opened", event.status)
    moved = move_feedback(event.id, *_move_in(visit), actor=visit.actor, seen=seen)
    return f"This feedback is now {moved.status}."


def _retry(visit: Visit, event: Event) -> str:
    try:
        job_id = UUID(visit.POST.get("retry", ""))
    except ValueError:
        raise Invalid.field("retry", "must be the id of a handler's try") from None
    retry_handler(event.id, job_id, actor=visit.actor)
    return "The handler is being tried again."


def _open(visit: Visit, event_id: UUID) -> Event:
    """A link to an event works from any of a person's projects, and takes them to its own."""
    by_project = {member.project_id: member for member in visit.memberships}
    found = Event.objects.filter(project__in=by_project, pk=event_id).first()
    if found is None:
        raise NotFound("There is no such feedback in any of your projects.")
    enter(visit, by_project[found.project_id])
    require_reader(visit.actor, found, "request")
    return found


def _move_in(visit: Visit) -> tuple[FeedbackStatus, Move]:
    status = FeedbackStatus(visit.POST.get("status", ""))
    if status not in list(FeedbackStatus):
        raise Invalid.fields([("status", f"must be one of {', '.join(MOVE_VERBS)}")])
    return status, Move.from_input(_typed_in(visit))


def _typed_in(visit: Visit) -> dict[str, str]:
    typed = {name: visit.POST.get(name, "").strip() for name in Move.model_fields}
    return {name: text.replace("\r\n", "\n") for name, text in typed.items() if text}


def _moves_for(visit: Visit, event: Event) -> list[tuple[str, str]]:
    """Each status that the lifecycle allows next, with its button's label. The way on is first."""
    if event.is_request or not visit.actor.can(Permission.WRITE):
        return []
    allowed = MOVES[FeedbackStatus(event.status)]
    return [(s, _BUTTONS.get(s, verb.title())) for s, verb in MOVE_VERBS.items() if s in allowed]


def _show(visit: Visit, event: Event, *, refusal: str = "", status: int = 200) -> HttpResponse:
    requests = Request.objects.select_related("delivery__thread")
    is_folded = event.is_request and is_long(event.payload)
    context = {
        "event": event,
        "review": requests.filter(event=event).first() if event.is_request else None,
        "correction": events.correction_in(event.payload),
        "is_folded": is_folded,
        "rows": [] if is_folded else rows_of(event.payload),
        "identifiers": events.context_of(event),
        "why": why_of(event, actor=visit.actor),
        "signals": signals_on(event, actor=visit.actor),
        "handlings": handlings_of(event.id),
        "history": events.steps_of(event),
        "raw": event.as_wire().model_dump(mode="json", exclude_none=True),
        "moves": _moves_for(visit, event),
        "is_open": bool(MOVES[FeedbackStatus(event.status)]),
        "refusal": refusal,
        "typed": _typed_in(visit),
    }
    return render(visit, "record/event.html", context, status=status)
