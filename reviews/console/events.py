"""The page of one feedback event: its content, its history, and the buttons for its status."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from feedback.access.chats import chats
from feedback.access.queries import actor_names
from feedback.access.visitors import Visit, enter, members_only
from feedback.client.errors import DeskError, Invalid, NotFound
from feedback.client.wire.events import MOVE_VERBS, FeedbackStatus, Move
from feedback.domain.actors import Permission, Via
from feedback.domain.lifecycle import MOVES
from feedback.learning.console.signals import signals_on
from feedback.learning.entries import RETRACTED
from feedback.log.replay import Change, story
from feedback.provenance.queries import why_of
from feedback.records.actions import move_feedback
from feedback.records.models import EXECUTION_IDS, Event
from feedback.records.visibility import require_reader
from feedback.routing.actions import retry_handler
from feedback.routing.queries import handlings_of
from reviews.models import Request
from reviews.presentation.diffs import difference
from reviews.presentation.excerpts import is_long
from reviews.presentation.forms.fields import with_plain_line_ends
from reviews.presentation.history import Step
from reviews.presentation.status import Badge
from reviews.presentation.text import json_text
from reviews.presentation.values import ValueRow, rows_of

_BADGES = {
    FeedbackStatus.RECEIVED: Badge("Received", "open", "open"),
    FeedbackStatus.ACKNOWLEDGED: Badge("Acknowledged", "open", "half"),
    FeedbackStatus.HANDLED: Badge("Handled", "good", "tick"),
    FeedbackStatus.RESOLVED: Badge("Resolved", "good", "check"),
    FeedbackStatus.REJECTED: Badge("Rejected", "quiet", "cross"),
    FeedbackStatus.CANCELLED: Badge("Cancelled", "quiet", "slash"),
    FeedbackStatus.EXPIRED: Badge("Expired", "quiet", "clock"),
}
_STEP_WORDS = {
    FeedbackStatus.RECEIVED: "submitted it",
    FeedbackStatus.HANDLED: "marked it as handled",
    FeedbackStatus.EXPIRED: "marked it as expired",
}
#: The keys under which a payload holds something and its correction.
_CORRECTIONS = (
    ("original", "corrected"),
    ("original", "correction"),
    ("original_text", "corrected_text"),
    ("before", "after"),
)
_BUTTONS = {FeedbackStatus.HANDLED: "Mark as handled", FeedbackStatus.CANCELLED: "Cancel it"}


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def event(visit: Visit, event_id: UUID) -> HttpResponse:
    found = _open_event(visit, event_id)
    if visit.method != "POST":
        return _show(visit, found)
    visit.actor.require(Permission.WRITE)
    try:
        done = _retry(visit, found) if "retry" in visit.POST else _move(visit, found)
    except DeskError as error:
        return _show(visit, _open_event(visit, event_id), refusal=error.detail, status=error.status)
    messages.success(visit, done)
    if "retry" in visit.POST and _typed_in(visit):  # A redirect would drop the text.
        return _show(visit, _open_event(visit, event_id))
    return redirect("event", event_id)


def badge_of(status: str) -> Badge:
    return _BADGES[FeedbackStatus(status)]


def headline_of(event: Event) -> str:
    if event.erased_at:
        return "Erased request" if event.is_request else "Erased feedback"
    if event.is_request:
        return str(event.payload["title"])
    words = event.category.replace("_", " ")
    return words[:1].upper() + words[1:]


def moves_among(changes: list[Change]) -> list[tuple[Change, Step]]:
    """The changes of status among `changes`, each with the step that a history shows for it."""
    names = actor_names(change.actor for change in changes)
    return [(c, _step(c, names[c.actor])) for c in changes if _is_a_step(c)]


def _open_event(visit: Visit, event_id: UUID) -> Event:
    """Finds an event in any of the visitor's projects, and switches them to that project."""
    by_project = {member.project_id: member for member in visit.memberships}
    found = Event.objects.filter(project__in=by_project, pk=event_id).first()
    if found is None:
        raise NotFound("There is no such feedback in any of your projects.")
    enter(visit, by_project[found.project_id])
    require_reader(visit.actor, found, "request")
    return found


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


def _move_in(visit: Visit) -> tuple[FeedbackStatus, Move]:
    status = FeedbackStatus(visit.POST.get("status", ""))
    if status not in list(FeedbackStatus):
        raise Invalid.fields([("status", f"must be one of {', '.join(MOVE_VERBS)}")])
    return status, Move.from_input(_typed_in(visit))


def _typed_in(visit: Visit) -> dict[str, str]:
    typed = {name: visit.POST.get(name, "").strip() for name in Move.model_fields}
    return {name: with_plain_line_ends(text) for name, text in typed.items() if text}


def _show(visit: Visit, event: Event, *, refusal: str = "", status: int = 200) -> HttpResponse:
    requests = Request.objects.select_related("delivery__thread")
    is_folded = event.is_request and is_long(event.payload)
    context = {
        "event": event,
        "review": requests.filter(event=event).first() if event.is_request else None,
        "correction": _correction_in(event.payload),
        "is_folded": is_folded,
        "rows": [] if is_folded else rows_of(event.payload),
        "identifiers": _context_of(event),
        "why": why_of(event, actor=visit.actor),
        "signals": signals_on(event, actor=visit.actor),
        "handlings": handlings_of(event.id),
        "history": _steps_of(event),
        "raw": event.as_wire().model_dump(mode="json", exclude_none=True),
        "moves": _moves_for(visit, event),
        "is_open": bool(MOVES[FeedbackStatus(event.status)]),
        "refusal": refusal,
        "typed": _typed_in(visit),
    }
    return render(visit, "record/event.html", context, status=status)


def _moves_for(visit: Visit, event: Event) -> list[tuple[str, str]]:
    """Each status that the lifecycle allows next and its button's label, the usual one first."""
    if event.is_request or not visit.actor.can(Permission.WRITE):
        return []
    allowed = MOVES[FeedbackStatus(event.status)]
    return [(s, _BUTTONS.get(s, verb.title())) for s, verb in MOVE_VERBS.items() if s in allowed]


def _correction_in(payload: dict[str, Any]) -> list[ValueRow]:
    """What a correction changes, word by word. Empty if the payload holds none."""
    names = next((pair for pair in _CORRECTIONS if payload.keys() >= set(pair)), None)
    if names is None:
        return []
    before, after = (payload[name] for name in names)
    if isinstance(before, dict) and isinstance(after, dict):
        return [row for row in rows_of(before, edited=after) if row.changed]
    if json_text(before) == json_text(after):
        return []
    return [ValueRow(" → ".join(names), difference(before, after), changed=True)]


def _context_of(event: Event) -> list[tuple[str, str, str]]:
    """The label, filter and value of each identifier that the event has."""
    correlation = () if event.correlation_id in _usual_correlations(event) else ("correlation_id",)
    names = ("subject_id", *EXECUTION_IDS, *correlation, "idempotency_key")
    return [
        (name.removesuffix("_id").replace("_", " ").capitalize(), name, value)
        for name in names
        if (value := getattr(event, name))
    ]


def _usual_correlations(event: Event) -> set[str | None]:
    return {event.thread_id, event.run_id, event.checkpoint_id, str(event.id), "erased"}


def _steps_of(event: Event) -> list[Step]:
    return [step for _, step in moves_among(story(event.id))]


def _is_a_step(change: Change) -> bool:
    """Handlers' results are no steps, because they have their own card."""
    return change.type.endswith((".erased", RETRACTED)) or _status_after(change) is not None


def _status_after(change: Change) -> FeedbackStatus | None:
    return next((s for s in FeedbackStatus if change.type == f"feedback.{s}"), None)


def _step(change: Change, who: str) -> Step:
    status = _status_after(change)
    via = change.via if change.via in {Via.API, *chats} else None
    if change.type == RETRACTED:
        is_corrected = change.data["retracted_by"] != change.data["signal_id"]
        did = "sent a signal in its place" if is_corrected else "retracted its signal"
        return Step(who, did, "slash", change.occurred_at, via)
    if status is None:
        return Step(who, "erased its content", "slash", change.occurred_at, via)
    said = {"Reason": change.data.get("reason"), "Resolution": change.data.get("resolution")}
    quotes = [
        (label, text if isinstance(text, str) else json_text(text))
        for label, text in said.items()
        if text
    ]
    did = _STEP_WORDS.get(status, f"{status} it")
    return Step(who, did, _BADGES[status].icon, change.occurred_at, via, quotes)
