"""Deleting provenance when events are erased."""

from collections.abc import Collection, Iterable, Iterator
from itertools import batched
from uuid import UUID

from django.db.models import Q

from feedback.client.wire.events import FeedbackTargetType
from feedback.log.erasing import shred
from feedback.log.registry import Erasing
from feedback.log.replaced import REPLACED, Replaced, counted
from feedback.log.writing import Log, writing
from feedback.provenance.models import Conversation, Run
from feedback.provenance.queries import runs_named, story_of
from feedback.records.models import Event

AT_A_TIME = 100
_LONGEST_STORY = 500
_NAMING_A_RUN = ("cited_run_id", "run_id", "target_id")


def erase_provenance(log: Log, erasing: Erasing) -> None:
    project_id = log.actor.project_id
    Conversation.objects.filter(event__in=erasing.events).delete()
    events = list(Event.objects.filter(project=project_id, pk__in=erasing.events))
    if erasing.by_age:
        old = unneeded(project_id, _as_old_as(events), going=erasing.events)
        Run.objects.filter(pk__in=old).delete()
        return
    named = {Run.id_for(project_id, name) for event in events for name in runs_named(event)}
    runs = Run.objects.filter(project=project_id)
    threads = {erasing.thread_id, *(name for event in events for name in _threads_named(event))}
    threads |= set(runs.filter(pk__in=named).values_list("thread_id", flat=True))
    # A thread's later runs and messages repeat what its earlier ones said.
    names = threads - {None}
    Conversation.objects.filter(event__project=project_id, event__thread_id__in=names).delete()
    _blank(log, named | set(runs.filter(thread_id__in=names).values_list("pk", flat=True)))


def reapply_erasures(replaced: Replaced) -> Iterator[str]:
    """After a restore. A thread with no events is erased without an entry, and so are its runs."""
    erased = Run.objects.filter(project=replaced.project_id, is_erased=True)
    ids = erased.values_list("pk", flat=True)
    missed = set(ids.using(REPLACED)) - set(ids)
    with writing(replaced.actor) as log:
        stored = sum(Run.objects.filter(pk__in=some).count() for some in batched(missed, AT_A_TIME))
        _blank(log, missed)
    shred(replaced.project_id)
    yield from counted(stored, "Erased the provenance of {}.", "run")


def _threads_named(event: Event) -> list[str]:
    target = event.target_id if event.target_type == FeedbackTargetType.THREAD else None
    return list(filter(None, (event.thread_id, target)))


def _as_old_as(events: Iterable[Event]) -> Iterator[Run]:
    """Each event's own runs, with the resume that its answer caused, and its thread's earlier."""
    for event in events:
        runs, names = Run.objects.filter(project=event.project_id), runs_named(event)
        own = Q(pk__in=[Run.id_for(event.project_id, name) for name in names])
        earlier = Q(thread_id__in=_threads_named(event), received_at__lte=event.updated_at)
        yield from runs.filter(own | Q(continuation_of__in=names) | earlier, is_erased=False)


def unneeded(project_id: UUID, runs: Iterable[Run], *, going: Collection[UUID] = ()) -> set[UUID]:
    """An event that stays needs its run, and those that are linked to it."""
    stories = {run.pk: story_of(run, most=_LONGEST_STORY) for run in set(runs)}
    linked = {run for story in stories.values() for run in story}
    staying = Event.objects.filter(project=project_id, erased_at=None).exclude(pk__in=going)
    needed = {
        name
        for names in batched({run.run_id for run in linked}, AT_A_TIME)
        for column in _NAMING_A_RUN
        for event in staying.filter(**{f"{column}__in": names}).only(*_NAMING_A_RUN, "target_type")
        for name in runs_named(event)
    }
    return {pk for pk, story in stories.items() if needed.isdisjoint(r.run_id for r in story)}


def _blank(log: Log, run_ids: Collection[UUID]) -> None:
    """Also those that have not arrived: they may be waiting in an agent's spool."""
    for some in batched(run_ids, AT_A_TIME):
        Run.objects.filter(pk__in=some).delete()
        blank = {"started_at": log.now, "received_at": log.now, "is_erased": True}
        Run.objects.bulk_create(Run(id=pk, project_id=log.actor.project_id, **blank) for pk in some)
