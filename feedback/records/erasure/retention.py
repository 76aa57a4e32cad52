"""Expiring open feedback, and erasing closed feedback, once it has reached a project's set age."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import batched
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from feedback.client.errors import IllegalMove
from feedback.client.wire.events import FeedbackStatus, FeedbackTargetType
from feedback.domain import lifecycle
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import Log, writing
from feedback.records.actions import advance
from feedback.records.erasure import hooks
from feedback.records.erasure.actions import EVENTS_PER_TRANSACTION, erase_within
from feedback.records.erasure.hooks import ErasureStep
from feedback.records.erasure.reach import threads_of_event
from feedback.records.erasure.wire import RetentionPolicy
from feedback.records.models import Event, Retention
from feedback.records.subjects import PLACEMENT_COLUMNS, is_work_of_its_run, link_subject, links_of
from feedback.work import outbox
from feedback.work.models import Job
from feedback.work.shredding import shred

RETENTION_JOB = "erasure.retention"

_LOOK_AGAIN_SECONDS = 60.0
_EVENTS_PER_ROUND = 500
_EXPIRIES_PER_TRANSACTION = 50
_CAN_EXPIRE = [s for s, moves in lifecycle.MOVES.items() if FeedbackStatus.EXPIRED in moves]
_CLOSED = [status for status in lifecycle.MOVES if not lifecycle.is_open(status)]


def retention_of(project_id: UUID) -> RetentionPolicy:
    stored = Retention.objects.filter(project=project_id).values(*RetentionPolicy.model_fields)
    return RetentionPolicy.from_reply(stored.first() or {})


def set_retention(policy: RetentionPolicy, *, actor: Actor) -> RetentionPolicy:
    actor.require(Permission.MANAGE)
    about, ages = Retention.id_for(actor.project_id), policy.model_dump()
    with writing(actor) as log:
        if ages != retention_of(actor.project_id).model_dump():
            Retention.objects.update_or_create(pk=about, project_id=actor.project_id, defaults=ages)
            log.append("retention.changed", about=about, facts={"id": about, **ages})
            _start_job(log, about)
    return policy


def newly_due(project_id: UUID, policy: RetentionPolicy) -> tuple[QuerySet[Event], QuerySet[Event]]:
    """The events that would expire, and those that would be erased, where `policy` is stricter."""
    current, events = retention_of(project_id), Event.objects.filter(project=project_id)
    expiring = erasing = events.none()
    if cutoff := _cutoff_if_shorter(policy.expire_after, current.expire_after):
        expiring = events.filter(status__in=_CAN_EXPIRE, is_request=False, created_at__lt=cutoff)
    if cutoff := _cutoff_if_shorter(policy.erase_after, current.erase_after):
        erasing = events.filter(status__in=_CLOSED, erased_at=None, updated_at__lt=cutoff)
    return expiring, erasing


def _cutoff_if_shorter(age: float | None, current: float | None) -> datetime | None:
    if age is None or (current is not None and age >= current):
        return None
    return timezone.now() - timedelta(seconds=age)


def _start_job(log: Log, about: UUID) -> None:
    """Each project has one job, which reschedules itself for as long as there is a policy."""
    Job.objects.filter(kind=RETENTION_JOB, about=about).delete()
    outbox.enqueue(log, RETENTION_JOB, about=about)


def enforce_retention(job: Job) -> None:
    policy = retention_of(job.project_id)
    if ages := list(policy.model_dump(exclude_none=True).values()):
        has_worked = apply_retention(job.project_id)
        raise outbox.NextRound(0 if has_worked else max(min(_LOOK_AGAIN_SECONDS, *ages), 1))


def apply_retention(project_id: UUID) -> int:
    """Run one bounded round, and return how many events it changed."""
    policy, actor, changed = retention_of(project_id), Actor.system(project_id), 0
    if policy.expire_after is not None:
        changed += _expire(actor, timezone.now() - timedelta(seconds=policy.expire_after))
    if policy.erase_after is not None:
        changed += _erase(actor, timezone.now() - timedelta(seconds=policy.erase_after))
    return changed


def _expire(actor: Actor, cutoff: datetime) -> int:
    """Skips the events that the lifecycle policy keeps open, however many there are."""
    expired = 0
    for status in _CAN_EXPIRE:
        for chunk in _older_than(cutoff, actor.project_id, status):
            with writing(actor) as log:
                for event in Event.objects.filter(pk__in=chunk, status__in=_CAN_EXPIRE):
                    with suppress(IllegalMove):
                        advance(log, event, FeedbackStatus.EXPIRED)
                        expired += 1
            if expired >= _EVENTS_PER_ROUND:
                return expired
    return expired


def _older_than(cutoff: datetime, project_id: UUID, status: FeedbackStatus) -> Iterator[list[UUID]]:
    """Leaves out requests, which have their own deadlines."""
    events = Event.objects.filter(project=project_id, status=status, is_request=False)
    rows, position = events.order_by("position").values_list("pk", "position", "created_at"), 0
    while True:
        page = rows.filter(position__gt=position)[:_EXPIRIES_PER_TRANSACTION]
        if not (due := [row for row in page if row[2] < cutoff]):
            return
        yield [pk for pk, *_ in due]
        position = due[-1][1]


def _erase(actor: Actor, cutoff: datetime) -> int:
    erased = 0
    for status in _CLOSED:
        for chunk in batched(_erasable(actor.project_id, status, cutoff), EVENTS_PER_TRANSACTION):
            with writing(actor) as log:
                _link_subjects_of(chunk, actor.project_id)
                erased += erase_within(log, ErasureStep(chunk, by_age=True))[0]
    unlinked = _delete_idle_links(actor, cutoff)
    if erased or unlinked:
        shred(actor.project_id)
    return erased


def _link_subjects_of(ids: Sequence[UUID], project_id: UUID) -> None:
    """Keeps the link from each event's subject to its thread.

    The event may be the only such link, and the thread's open events stay.
    """
    named = Event.objects.filter(pk__in=ids, subject_id__isnull=False)
    for event in named.only(*PLACEMENT_COLUMNS, "updated_at"):
        run = event.runs[0] if event.runs and is_work_of_its_run(event) else None
        for thread in threads_of_event(event, project_id):
            link_subject(project_id, str(event.subject_id), thread, run, event.updated_at)


def _delete_idle_links(actor: Actor, cutoff: datetime) -> int:
    """An old link is kept while an erasure of its subject would still find something through it."""
    events = Event.objects.filter(project=actor.project_id, erased_at=None)
    unnamed, thread, run = events.filter(subject_id=None), OuterRef("thread_id"), OuterRef("run_id")
    needing = (
        unnamed.filter(thread_id=thread),
        unnamed.filter(correlation_id=thread),
        unnamed.filter(target_type=FeedbackTargetType.THREAD, target_id=thread),
        # Any event on the subject's run keeps the run from being deleted by age.
        events.filter(run_id=run),
        events.filter(cited_run_id=run),
        events.filter(target_type=FeedbackTargetType.RUN, target_id=run),
    )
    old = links_of(actor.project_id).filter(seen_at__lt=cutoff)
    idle = list(old.filter(*(~Exists(each) for each in needing)).values_list("pk", flat=True))
    for some in batched(idle, _EVENTS_PER_ROUND):
        with writing(actor):
            old.filter(pk__in=some).delete()
    return len(idle)


def _erasable(project_id: UUID, status: FeedbackStatus, cutoff: datetime) -> list[UUID]:
    """Skips the events that are held, however many there are."""
    closed = Event.objects.filter(
        project=project_id, status=status, erased_at=None, updated_at__lt=cutoff
    )
    ids, start = closed.order_by("updated_at").values_list("pk", flat=True), 0
    while page := list(ids[start : start + _EVENTS_PER_ROUND]):
        held = hooks.held_events(project_id, ErasureStep(page, by_age=True))
        if free := [pk for pk in page if pk not in held]:
            return free
        start += _EVENTS_PER_ROUND
    return []
