"""Which threads and runs belong to a subject, and which events count as a run's own work."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import batched
from uuid import UUID, uuid5

from django.db.models import QuerySet

from feedback.client.documents import compact
from feedback.client.wire.events import FeedbackSource, FeedbackTargetType
from feedback.domain.actors import SYSTEM
from feedback.records.models import Event, SubjectLink

#: This prefix and an event's id make the idempotency key of that event's only review.
REVIEW_KEY = "review-of:"

_AT_A_TIME = 500


#: The columns that tell which thread, run and subject an event belongs to.
PLACEMENT_COLUMNS = (
    *("position", "subject_id", "is_request", "source", "thread_id", "correlation_id"),
    *("run_id", "cited_run_id", "checkpoint_id", "target_type", "target_id"),
    *("owner", "idempotency_key"),
)
_SOURCES_WITHIN_A_RUN = (FeedbackSource.AGENT, FeedbackSource.TOOL, FeedbackSource.GENERATION)


def _is_a_review(event: Event) -> bool:
    is_the_desks_own = event.is_request and event.owner == SYSTEM
    return is_the_desks_own and (event.idempotency_key or "").startswith(REVIEW_KEY)


def reviews_of(project_id: UUID, events: Iterable[UUID]) -> list[UUID]:
    """The events of the reviews that the desk opened for these events. Each copies a payload."""
    reviews = Event.objects.filter(project=project_id, is_request=True, owner=SYSTEM)
    return [
        pk
        for keys in batched((f"{REVIEW_KEY}{each}" for each in events), _AT_A_TIME)
        for pk in reviews.filter(idempotency_key__in=keys).values_list("pk", flat=True)
    ]


def link_subject(
    project_id: UUID, subject_id: str, thread_id: str, run_id: str | None, at: datetime
) -> None:
    names = {"subject_id": subject_id, "thread_id": thread_id, "run_id": run_id}
    link_id = uuid5(project_id, compact([*names.values()]))
    SubjectLink.objects.bulk_create(
        [SubjectLink(id=link_id, project_id=project_id, seen_at=at, **names)],
        update_conflicts=True,
        unique_fields=("id",),
        update_fields=("seen_at",),
    )


def is_work_of_its_run(event: Event) -> bool:
    """Whether the run produced the event, as opposed to the event being about the run.

    A run that asks about a customer, or reports a failure for them, belongs to that customer. A run
    that they only rate does not.
    """
    if event.is_request:
        return not _is_a_review(event)  # A review only copies the ids of the event that it reviews.
    return event.subject_id is not None and event.source in _SOURCES_WITHIN_A_RUN


def is_question_of_its_run(event: Event) -> bool:
    return event.is_request and is_work_of_its_run(event)


def events_on_runs(project_id: UUID, runs: Collection[str]) -> list[Event]:
    """The unerased events on these runs, with only their placement and `provenance` loaded."""
    events = Event.objects.filter(project=project_id, erased_at=None).only(
        *PLACEMENT_COLUMNS, "provenance"
    )
    aimed = events.filter(target_type=FeedbackTargetType.RUN)
    found: set[Event] = set()
    for some in batched(runs, _AT_A_TIME):
        found.update(events.filter(run_id__in=some), events.filter(cited_run_id__in=some))
        found.update(aimed.filter(target_id__in=some))
    return list(found)


def links_to_runs(project_id: UUID, runs: Collection[str]) -> Iterator[SubjectLink]:
    for some in batched(runs, _AT_A_TIME):
        yield from links_of(project_id).filter(run_id__in=some)


def subjects_of_runs(
    project_id: UUID, runs: Collection[str]
) -> defaultdict[str, set[tuple[str, str | None]]]:
    """For each run, the subjects that it worked for, each with its thread."""
    subjects = defaultdict(set)
    for link in links_to_runs(project_id, runs):
        subjects[str(link.run_id)].add((link.subject_id, link.thread_id))
    for event in events_on_runs(project_id, runs):
        if event.subject_id is not None and is_work_of_its_run(event):
            for run in event.runs:
                subjects[run].add((event.subject_id, event.thread_id))
    return subjects


def links_of(project_id: UUID) -> QuerySet[SubjectLink]:
    return SubjectLink.objects.filter(project=project_id)
