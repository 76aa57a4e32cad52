"""The page of one thread, which tells in order all that the desk holds of it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from urllib.parse import quote, unquote
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.queries import actor_names
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid, NotFound
from feedback.client.wire.deliveries import DeliveryState
from feedback.domain.actors import Actor, Permission
from feedback.log.models import Entry
from feedback.log.replay import Change, story_entries
from feedback.provenance.models import Run
from feedback.provenance.queries import Timeline, timeline_of
from feedback.records import tombstones
from feedback.records.models import Event
from feedback.records.queries import events_of
from feedback.records.threads import on_thread
from feedback.records.tombstones import TombstoneKind
from reviews.console.events import moves_among
from reviews.console.queries import threads_of
from reviews.models import Request
from reviews.presentation.history import Step, proposed_by, steps_among
from reviews.presentation.values import rows_of

EVENTS_PER_PAGE = 200
_TROUBLE = {"failure", "timeout"}
_MAKING_AN_ANSWER_DUE = {
    *("request.voted", "request.expired", "request.cancelled", "request.policy_changed"),
    *("delivery.retried", "delivery.overridden"),
}


class AnyText:
    """A URL converter that puts any text in one segment of a path, with `~` in place of `%`.

    Browsers and proxies resolve `..` and merge slashes even where they are percent-encoded.
    """

    regex = ".+"

    def to_url(self, text: str) -> str:
        escaped = quote(text, safe=":@").replace("~", "%7E")
        return (escaped if text.strip(".") else escaped.replace(".", "%2E")).replace("%", "~")

    def to_python(self, segment: str) -> str:
        text = unquote(segment.replace("%", "%25").replace("~", "%"))
        if "\0" in text:
            raise ValueError("No identifier holds a NUL character.")
        return text


@dataclass(frozen=True)
class ThreadMoment:
    """A run, an event's arrival or, if it has a `step`, a later change to an event."""

    at: datetime
    #: The position in the log, which orders the changes of one transaction.
    position: int = 0
    who: str = ""
    event: Event | None = None
    request: Request | None = None
    step: Step | None = None
    run: Timeline | None = None
    is_delivery: bool = False

    @property
    def place(self) -> tuple[datetime, int]:
        """The sort key. Moments with equal keys stay in the order in which they were gathered."""
        return self.at, self.position

    @property
    def is_trouble(self) -> bool:
        if self.step:
            return self.step.icon == "alert"
        return self.event is not None and self.event.category in _TROUBLE


@dataclass(frozen=True)
class ThreadStory:
    events: list[Event]
    requests: list[Request]
    moments: list[ThreadMoment]
    #: Where the next page starts, if there is one.
    cursor: int | None
    lacks_early_runs: bool


@require_safe
@members_only
def thread(visit: Visit, thread_id: str) -> HttpResponse:
    cursor = visit.GET.get("cursor") or "0"
    if not re.fullmatch("[0-9]{1,18}", cursor):
        raise Invalid.fields([("cursor", "must be a position in the log")])
    story = _story_of(thread_id, after=int(cursor), actor=visit.actor)
    threads = list(threads_of(visit.actor).filter(name=thread_id).order_by("graph"))
    erased_at = tombstones.erased_at(
        visit.actor.project_id, (TombstoneKind.CONVERSATION, thread_id)
    )
    # Only auditors and admins are told of an erasure. Anyone else would learn of a thread that they
    # may never have been allowed to see.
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


def _story_of(thread_id: str, *, after: int = 0, actor: Actor) -> ThreadStory:
    ahead = events_of(actor).filter(on_thread(actor.project_id, thread_id), position__gt=after)
    found = list(ahead.order_by("position")[: EVENTS_PER_PAGE + 1])
    events, beyond = found[:EVENTS_PER_PAGE], found[EVENTS_PER_PAGE:]
    asked = Request.objects.filter(event__in=[event.id for event in events if event.is_request])
    requests = list(asked.select_related("event", "queue", "delivery__thread").order_by("position"))
    timeline = timeline_of(thread_id, actor=actor)
    moments = [
        *_arrivals(actor.project_id, events, requests),
        *_feedback_steps(events),
        *_request_steps(requests),
    ]
    moments += _runs(timeline, moments, since=events[:1] if after else [], until=beyond)
    moments.sort(key=lambda moment: moment.place)
    return ThreadStory(
        events, requests, moments, events[-1].position if beyond else None, timeline.is_cut
    )


def _runs(
    timeline: Timeline, moments: list[ThreadMoment], *, since: list[Event], until: list[Event]
) -> list[ThreadMoment]:
    """The runs that began between this page's first event and the next page's."""
    runs = [replace(_place_of(each.run, moments), run=Timeline([each])) for each in timeline.runs]
    return [
        run
        for run in runs
        if all(event.created_at <= run.at for event in since)
        and all(run.at < event.created_at for event in until)
    ]


def _place_of(run: Run, moments: list[ThreadMoment]) -> ThreadMoment:
    """A run is timed by its agent's clock, which may be wrong.

    So the run is placed after the answer that resumed it, and before the events that it sent.
    """
    causes = [
        moment.place
        for moment in moments
        if moment.is_delivery
        and moment.request is not None
        and run.continuation_of in moment.request.event.runs
        and moment.at <= run.received_at
    ]
    effects = [
        (moment.at, moment.position - 1)
        for moment in moments
        if moment.event and not moment.step and run.run_id in moment.event.runs
    ]
    start = min([(min(run.started_at, run.received_at), 0), *effects])
    return ThreadMoment(*max(start, min(causes, default=start)))


def _arrivals(project_id: UUID, events: list[Event], requests: list[Request]) -> list[ThreadMoment]:
    entries = Entry.objects.filter(project=project_id, position__in=[e.position for e in events])
    senders = dict(entries.values_list("position", "actor"))
    names, asked = actor_names(senders.values()), {each.event_id: each for each in requests}
    return [
        # A sender's clock may be ahead, but nothing occurred after it was received.
        ThreadMoment(
            min(event.occurred_at, event.created_at),
            event.position,
            names[senders[event.position]],
            event,
            asked.get(event.id),
        )
        for event in events
    ]


def _changes_to(events: Collection[UUID], *, but: str) -> list[Change]:
    return [Change.of(entry) for entry in story_entries(events).exclude(type=but)]


def _feedback_steps(events: list[Event]) -> list[ThreadMoment]:
    """Who acknowledged, handled or closed each piece of feedback."""
    feedback = {event.id: event for event in events if not event.is_request}
    return [
        ThreadMoment(step.at, change.position, event=feedback[change.about], step=step)
        for change, step in moves_among(_changes_to(feedback, but="feedback.received"))
    ]


def _request_steps(requests: list[Request]) -> Iterator[ThreadMoment]:
    asked = {request.event_id: request for request in requests}
    told = steps_among(_changes_to(asked, but="request.filed"), asked)
    # `steps_among` reorders some steps. Positions are made to ascend, so that sorting keeps that
    # order.
    positions = accumulate((change.position for change, _ in told), max)
    due: dict[UUID, ThreadMoment] = {}
    for (change, brief), position in zip(told, positions, strict=True):
        request = asked[change.about]
        step = _in_full(brief, change, request)
        moment = ThreadMoment(step.at, position, request=request, step=step)
        # A tool call's start has an entry of its own.
        is_resume = change.type == "delivery.finished" and not request.is_call
        if is_resume and change.data["state"] == DeliveryState.DELIVERED:
            yield _delivery_start(request, step, moment, due=due.get(request.id, moment))
            yield from _delivery_end(step, change, moment)
        else:
            yield moment
            if change.type in _MAKING_AN_ANSWER_DUE:
                due[request.id] = moment


def _in_full(step: Step, change: Change, request: Request) -> Step:
    """Adds what a request's own page shows in its cards: each edit, and what the agent then did."""
    if change.type == "request.voted":
        return replace(step, changes=proposed_by(change.data["actions"], request))
    if change.type != "delivery.finished":
        return step
    tools = [{"tool": tool["name"], "status": tool["status"]} for tool in change.data["tools"]]
    outcome = {"tools": tools or None, "result": change.data["result"]}
    return replace(step, changes=rows_of({name: v for name, v in outcome.items() if v is not None}))


def _delivery_start(
    request: Request, step: Step, end: ThreadMoment, *, due: ThreadMoment
) -> ThreadMoment:
    """A delivery is logged when its run has ended, but the page shows it from when it began.

    The database's clock timed that start, so the start is clamped between its cause and the end.
    """
    start = (request.delivery.started_at or due.at, due.position)
    at, position = min(max(start, due.place), end.place)
    begun = Step(step.who, step.did, step.icon, at, step.via)
    return ThreadMoment(at, position, request=request, step=begun, is_delivery=True)


def _delivery_end(step: Step, change: Change, end: ThreadMoment) -> Iterator[ThreadMoment]:
    tools = change.data["tools"]
    if change.data["run"] == "error" or any(tool["status"] != "success" for tool in tools):
        did = "reported that what followed failed"
        yield replace(end, step=replace(step, did=did, icon="alert"))
    elif step.changes or step.quotes:
        yield replace(end, step=replace(step, did="reported what followed", icon="check"))
