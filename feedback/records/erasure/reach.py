"""What an erasure would take. The preview and the erasure itself both rely on this."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from uuid import UUID

from feedback.client.wire.events import FeedbackTargetType
from feedback.domain.actors import Actor
from feedback.records import threads
from feedback.records.erasure import hooks
from feedback.records.erasure.hooks import ErasureScope, ErasureStep
from feedback.records.erasure.wire import Erasure
from feedback.records.models import Event
from feedback.records.queries import find_event
from feedback.records.subjects import (
    PLACEMENT_COLUMNS,
    events_on_runs,
    links_of,
    reviews_of,
    subjects_of_runs,
)
from feedback.records.threads import RunPlace, correlated_with, on_thread, runs_on_thread

_MOST_LISTED = 50
_AT_A_TIME = 500


@dataclass(frozen=True)
class Reach:
    #: The events that name what is being erased. They go last, so that a repeat can still find the
    #: rest through them.
    named: list[Event]
    #: The events that are found only through the threads and runs of the named events.
    followed: list[Event] = field(default_factory=list)
    #: Other subjects' events on the same threads and runs.
    kept: list[Event] = field(default_factory=list)
    subject_id: str | None = None
    threads: frozenset[str] = frozenset()
    #: The runs of the threads and of the named events, except runs that worked only for other
    #: subjects.
    runs: frozenset[str] = frozenset()
    #: The threads of each named event, by the event's id.
    threads_of: dict[UUID, set[str]] = field(default_factory=dict)

    @property
    def events(self) -> list[Event]:
        return _oldest_first([*self.named, *self.followed])

    @cached_property
    def scope(self) -> ErasureScope:
        return ErasureScope(
            frozenset(each.id for each in self.events), self.threads, self.subject_id
        )


def reach_of(erasure: Erasure, *, actor: Actor) -> Reach:
    if erasure.feedback_id is not None:
        reach = Reach([find_event(erasure.feedback_id, actor=actor)])
    elif erasure.thread_id is not None:
        reach = _of_thread(actor.project_id, erasure.thread_id)
    else:
        reach = _of_subject(actor.project_id, str(erasure.subject_id))
    return _with_reviews(reach, actor.project_id)


def _with_reviews(reach: Reach, project_id: UUID) -> Reach:
    """Adds the reviews, which hold copies of their events but may be on none of the threads."""
    going = {each.id for each in reach.events}
    missing = set(reviews_of(project_id, going)) - going
    reviews = Event.objects.only(*PLACEMENT_COLUMNS).in_bulk(missing).values()
    return replace(reach, followed=[*_oldest_first(reviews), *reach.followed])


def _of_thread(project_id: UUID, thread_id: str) -> Reach:
    events = _oldest_first(_on_thread(project_id, thread_id))
    return Reach(
        named=[each for each in events if each.thread_id == thread_id],
        followed=[each for each in events if each.thread_id != thread_id],
        threads=frozenset([thread_id]),
        runs=_runs_on(project_id, [thread_id]),
    )


def _of_subject(project_id: UUID, subject_id: str) -> Reach:
    own = Event.objects.filter(project=project_id, subject_id=subject_id).only(*PLACEMENT_COLUMNS)
    threads_of = {event.id: threads_of_event(event, project_id) for event in own}
    linked = links_of(project_id).filter(subject_id=subject_id).values_list("thread_id", flat=True)
    threads = frozenset(filter(None, linked)).union(*threads_of.values())
    runs = frozenset(run for event in own if not threads_of[event.id] for run in event.runs)
    near = {event for thread in threads for event in _on_thread(project_id, thread)}
    near |= {event for event in events_on_runs(project_id, runs) if event.thread_id is None}
    near -= set(own)
    unnamed = {event for event in near if event.subject_id is None}
    followed = unnamed - _on_runs_of_others(unnamed, subject_id, project_id)
    staying_reviews = set(reviews_of(project_id, (event.id for event in near - followed)))
    followed = {event for event in followed if event.id not in staying_reviews}
    runs |= _runs_on(project_id, threads)
    subjects = _subjects_by_run(runs, project_id)
    others = {run for run in runs if _are_others({each for each, _ in subjects[run]}, subject_id)}
    return Reach(
        named=_oldest_first(own),
        # An event that names only a run is found through the events on that run's thread, so it
        # must go before them.
        followed=sorted(_oldest_first(followed), key=lambda event: event.thread_id is not None),
        kept=_oldest_first(near - followed),
        subject_id=subject_id,
        threads=threads,
        runs=runs - others,
        threads_of=threads_of,
    )


def _on_thread(project_id: UUID, thread_id: str) -> Iterable[Event]:
    return Event.objects.filter(on_thread(project_id, thread_id), erased_at=None).only(
        *PLACEMENT_COLUMNS
    )


def _runs_on(project_id: UUID, threads: Iterable[str]) -> frozenset[str]:
    return frozenset(run for name in threads for run in runs_on_thread(project_id, name) if run)


def threads_of_event(event: Event, project_id: UUID) -> set[str]:
    """The threads that `on_thread` puts an event on."""
    target = event.target_id if event.target_type == FeedbackTargetType.THREAD else None
    threads = {event.thread_id, target}
    if threads == {None}:
        found = {place.thread_id for place in _places_of(event.runs, project_id).values()}
        found |= {each.thread_id for each in events_on_runs(project_id, event.runs)}
        # An agent may reuse a run id on every thread. Such an id leads to no thread.
        threads = found if len(found - {None}) == 1 else threads
    correlated = correlated_with(event)
    if correlated and correlated not in threads and _is_a_thread(correlated, project_id):
        threads.add(correlated)
    return set(filter(None, threads))


def _is_a_thread(name: str, project_id: UUID) -> bool:
    """A correlation id need not be a thread's: it may name a batch of many customers' feedback."""
    return Event.objects.filter(project=project_id, thread_id=name).exists() or any(
        find(project_id, name).exists() for find in threads.run_finders
    )


def _on_runs_of_others(events: set[Event], subject_id: str, project_id: UUID) -> set[Event]:
    """The events of runs that worked only for other subjects, and so belong to those subjects."""
    subjects = _subjects_by_run({run for event in events for run in event.runs}, project_id)

    def subjects_of(event: Event) -> set[str]:
        return {
            subject
            for run in event.runs
            for subject, thread in subjects[run]
            if thread == event.thread_id or None in (thread, event.thread_id)
        }

    return {event for event in events if _are_others(subjects_of(event), subject_id)}


def _are_others(subjects: set[str], subject_id: str) -> bool:
    return bool(subjects) and subject_id not in subjects


def _subjects_by_run(runs: Set[str], project_id: UUID) -> dict[str, set[tuple[str, str | None]]]:
    """For each run, its subjects and their threads.

    A resume also works for the subjects of the run that it continues.
    """
    earlier = {run: place.continuation_of for run, place in _places_of(runs, project_id).items()}
    subjects = subjects_of_runs(project_id, {*runs, *filter(None, earlier.values())})
    return {run: subjects[run] | subjects[earlier.get(run) or run] for run in runs}


def _places_of(runs: Iterable[str], project_id: UUID) -> dict[str, RunPlace]:
    return {
        run: place
        for locate in threads.run_locators
        for run, place in locate(project_id, runs).items()
    }


def _oldest_first(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: event.position)


@dataclass(frozen=True)
class EventListing:
    count: int
    #: The latest events only.
    events: list[Event]

    @classmethod
    def of(cls, events: list[Event]) -> "EventListing":
        latest = sorted(events, key=lambda event: event.position)[-_MOST_LISTED:]
        whole = Event.objects.filter(pk__in=[event.id for event in latest])
        return cls(len(events), list(whole.order_by("-position")))

    @property
    def unlisted(self) -> int:
        return self.count - len(self.events)


@dataclass(frozen=True)
class Preview:
    events: int
    requests: int
    named: EventListing
    followed: EventListing
    kept: EventListing
    threads: list[str]
    #: The subjects of the events that would be erased.
    subjects: list[str]
    #: All else that would be erased, with a line for each kind.
    beside: list[str]


def preview_of(erasure: Erasure, *, actor: Actor) -> Preview:
    reach = reach_of(erasure, actor=actor)
    events, steps = reach.events, _steps_of(reach)
    is_of_a_subject = reach.subject_id is not None
    return Preview(
        events=len(events),
        requests=sum(event.is_request for event in events),
        named=EventListing.of(reach.named if is_of_a_subject else events),
        followed=EventListing.of(reach.followed if is_of_a_subject else []),
        kept=EventListing.of(reach.kept),
        threads=sorted(reach.threads),
        subjects=sorted({event.subject_id for event in events if event.subject_id}),
        beside=[line for c in hooks.erasure_counters for line in c(actor.project_id, steps)],
    )


def _steps_of(reach: Reach) -> list[ErasureStep]:
    ids = batched((event.id for event in reach.events), _AT_A_TIME)
    return [
        *(ErasureStep(some, scope=reach.scope) for some in ids),
        *(ErasureStep((), thread_id=name, scope=reach.scope) for name in reach.threads),
    ]
