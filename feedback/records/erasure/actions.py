"""Erasure on an admin's word. It goes a few events at a time, and can be asked for again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched
from uuid import UUID

from django.db.models import QuerySet

from feedback.access.actions.erasing import erase_member
from feedback.access.models import Member
from feedback.client.errors import Conflict, NotFound
from feedback.client.wire.events import FeedbackStatus
from feedback.domain import lifecycle
from feedback.domain.actors import Actor, Permission
from feedback.log import registry
from feedback.log.erasing import ERASED, blanked, erase_story, shred
from feedback.log.models import Job
from feedback.log.registry import Erasing
from feedback.log.writing import Log, writing
from feedback.records.actions import advance
from feedback.records.entries import ERASED_ENTRY
from feedback.records.erasure.wire import Erased, Erasure
from feedback.records.models import Event
from feedback.records.queries import find_event
from feedback.records.threads import on_thread

# Each takes a few dozen statements under the project's lock.
EVENTS_PER_TRANSACTION = 5


def erase(erasure: Erasure, *, actor: Actor) -> Erased:
    actor.require(Permission.MANAGE)
    if erasure.person is not None:
        erase_member(find_person(erasure.person, actor=actor), actor=actor)
        return Erased(people=1)
    events = events_named(erasure, actor=actor).order_by("position").values_list("pk", flat=True)
    return Erased(events=erase_events(events, thread_id=erasure.thread_id, actor=actor))


def find_person(email: str, *, actor: Actor) -> Member:
    member = Member.objects.filter(project=actor.project_id, email=email.strip().lower()).first()
    if member is None:
        raise NotFound("person: this project has no member with that address.")
    return member


def events_named(erasure: Erasure, *, actor: Actor) -> QuerySet[Event]:
    events = Event.objects.filter(project=actor.project_id)
    if erasure.feedback_id is not None:
        return events.filter(pk=find_event(erasure.feedback_id, actor=actor).pk)
    if (thread_id := erasure.thread_id) is not None:
        return events.filter(on_thread(actor.project_id, thread_id), erased_at=None)
    return events.filter(subject_id=erasure.subject_id, subject_id__isnull=False)


def erase_events(ids: Iterable[UUID], *, thread_id: str | None = None, actor: Actor) -> int:
    """How many were erased. If some must wait, the rest go first and then this says so."""
    actor.require(Permission.MANAGE)
    erased = held = 0
    try:
        for chunk in list(batched(ids, EVENTS_PER_TRANSACTION)):
            with writing(actor) as log:
                done, kept = erase_within(log, Erasing(chunk))
            erased, held = erased + done, held + kept
        if held:
            raise Conflict(
                f"{held} of these events stay while their graph is being run; {erased} were "
                "erased. Erase again when the run has ended."
            )
        if thread_id is not None:
            with writing(actor) as log:
                erase_within(log, Erasing((), thread_id=thread_id))
    finally:
        shred(actor.project_id)
    return erased


def erase_within(log: Log, wanted: Erasing) -> tuple[int, int]:
    """How many events were erased, and how many are held."""
    project_id = log.actor.project_id
    held = {event for hold in registry.holds for event in hold(project_id, wanted)}
    events = Event.objects.filter(project=project_id, pk__in=set(wanted.events) - held)
    erasing = replace(wanted, events=list(events.order_by("position").values_list("pk", flat=True)))
    _cancel(log, events.filter(is_request=False))
    for eraser in registry.erasers:
        eraser(log, erasing)
    # A job points at what it sends, but its error may quote it.
    Job.objects.filter(Job.HAS_ERROR, about__in=erasing.events).update(last_error=ERASED)
    return _blank(log, erasing.events), len(held)


def _cancel(log: Log, events: Iterable[Event]) -> None:
    for event in events:
        if lifecycle.is_open(FeedbackStatus(event.status)):
            advance(log, event, FeedbackStatus.CANCELLED, is_erasure=True)


def _blank(log: Log, ids: Sequence[UUID]) -> int:
    return sum(
        erase_story(log, pk, blanked, entry_type=ERASED_ENTRY, facts={"feedback_id": pk})
        for pk in ids
    )
