"""Erasure at an admin's request. It takes a few events at a time, and is safe to repeat."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched
from uuid import UUID

from feedback.access.actions.erasure import erase_member
from feedback.access.models import Member
from feedback.client.errors import Conflict, NotFound, ThreadBusy
from feedback.client.wire.events import FeedbackStatus
from feedback.domain import lifecycle
from feedback.domain.actors import Actor, Permission
from feedback.log.erasure import ERASED, blanked, erase_story
from feedback.log.writing import Log, writing
from feedback.records import tombstones
from feedback.records.actions import advance
from feedback.records.entries import ERASED_ENTRY
from feedback.records.erasure import hooks
from feedback.records.erasure.hooks import ErasureScope, ErasureStep
from feedback.records.erasure.reach import Reach, reach_of
from feedback.records.erasure.wire import Erased, Erasure
from feedback.records.models import Event
from feedback.records.subjects import links_of
from feedback.records.tombstones import TombstoneKind, TombstoneName
from feedback.work.models import Job
from feedback.work.shredding import shred

# Each event takes a few dozen statements under the project's lock.
EVENTS_PER_TRANSACTION = 5
_TOMBSTONES_PER_TRANSACTION = 500


def erase(erasure: Erasure, *, actor: Actor) -> Erased:
    actor.require(Permission.MANAGE)
    if erasure.person is not None:
        erase_member(find_person(erasure.person, actor=actor), actor=actor)
        return Erased(people=1)
    _add_tombstones(erasure, actor)
    return Erased(events=_erase_reach(reach_of(erasure, actor=actor), actor))


def find_person(email: str, *, actor: Actor) -> Member:
    member = Member.objects.filter(project=actor.project_id, email=email.strip().lower()).first()
    if member is None:
        raise NotFound("person: this project has no member with that address.")
    return member


def _add_tombstones(erasure: Erasure, actor: Actor) -> None:
    """Runs before the search, so that nothing can arrive between the search and the erasure.

    The tombstones apply even if the search finds nothing.
    """
    named = {TombstoneKind.SUBJECT: erasure.subject_id, TombstoneKind.THREAD: erasure.thread_id}
    with writing(actor) as log:
        tombstones.add(
            actor.project_id, [(kind, name) for kind, name in named.items() if name], log.now
        )


def _erase_reach(reach: Reach, actor: Actor) -> int:
    """The named events go last, because a repeat needs them to find whatever had to wait."""
    scope = reach.scope
    try:
        _add_tombstones_for_places(reach, actor)
        erased, held = _erase_in_chunks([each.id for each in reach.followed], scope, actor)
        busy = {name for name in sorted(reach.threads) if not _erase_thread(name, scope, actor)}
        free = [e.id for e in reach.named if busy.isdisjoint(reach.threads_of.get(e.id, ()))]
        done, kept = _erase_in_chunks(free, scope, actor)
    finally:
        shred(actor.project_id)
    _report_held(held + kept + len(reach.named) - len(free), erased + done)
    if busy:
        raise ThreadBusy("A thread is being run. Erase again when the run has ended.")
    return erased + done


def _add_tombstones_for_places(reach: Reach, actor: Actor) -> None:
    names: list[TombstoneName] = [(TombstoneKind.CONVERSATION, thread) for thread in reach.threads]
    if reach.subject_id is not None:
        names += [(TombstoneKind.SUBJECTS_THREAD, thread) for thread in reach.threads]
    of_run = TombstoneKind.THREADS_RUN if reach.subject_id is None else TombstoneKind.SUBJECTS_RUN
    names += [(of_run, run) for run in reach.runs]
    for some in batched(names, _TOMBSTONES_PER_TRANSACTION):
        with writing(actor) as log:
            tombstones.add(actor.project_id, some, log.now)


def _erase_thread(thread_id: str, scope: ErasureScope, actor: Actor) -> bool:
    """Returns False if the thread is being run."""
    links = links_of(actor.project_id).filter(thread_id=thread_id)
    try:
        with writing(actor) as log:
            erase_within(log, ErasureStep((), thread_id=thread_id, scope=scope))
            (links.filter(subject_id=scope.subject_id) if scope.subject_id else links).delete()
    except ThreadBusy:
        return False
    return True


def erase_events(ids: Iterable[UUID], *, actor: Actor) -> int:
    """Returns how many were erased. If some are held, it erases the rest and then raises."""
    actor.require(Permission.MANAGE)
    try:
        erased, held = _erase_in_chunks(list(ids), ErasureScope(), actor)
    finally:
        shred(actor.project_id)
    _report_held(held, erased)
    return erased


def _erase_in_chunks(ids: Sequence[UUID], scope: ErasureScope, actor: Actor) -> tuple[int, int]:
    erased = held = 0
    for chunk in batched(ids, EVENTS_PER_TRANSACTION):
        with writing(actor) as log:
            done, kept = erase_within(log, ErasureStep(chunk, scope=scope))
        erased, held = erased + done, held + kept
    return erased, held


def _report_held(held: int, erased: int) -> None:
    if held:
        raise Conflict(
            f"{held} of these events stay while their graph is being run; {erased} were "
            "erased. Erase again when the run has ended."
        )


def erase_within(log: Log, wanted: ErasureStep) -> tuple[int, int]:
    """Returns how many events were erased, and how many are held."""
    project_id = log.actor.project_id
    held = hooks.held_events(project_id, wanted)
    events = Event.objects.filter(project=project_id, pk__in=set(wanted.events) - held)
    step = replace(wanted, events=list(events.order_by("position").values_list("pk", flat=True)))
    _cancel(log, events.filter(is_request=False))
    for eraser in hooks.erasers:
        eraser(log, step)
    if not step.by_age:
        keyed = events.only("idempotency_key", "body_digest")
        tombstones.add_keys_of(keyed, project_id, log.now)
    # A job only refers to what it sends, but its error may quote the content.
    Job.objects.filter(Job.HAS_ERROR, about__in=step.events).update(last_error=ERASED)
    return _blank(log, step.events), len(held)


def _cancel(log: Log, events: Iterable[Event]) -> None:
    for event in events:
        if lifecycle.is_open(FeedbackStatus(event.status)):
            advance(log, event, FeedbackStatus.CANCELLED, is_erasure=True)


def _blank(log: Log, ids: Sequence[UUID]) -> int:
    return sum(
        erase_story(log, pk, blanked, entry_type=ERASED_ENTRY, facts={"feedback_id": pk})
        for pk in ids
    )
