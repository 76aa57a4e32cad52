"""What an export is of, and which stories in the log that takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.access.audit.filters import SINCE, UNTIL, day_in, on_days
from feedback.access.models import Key, Member
from feedback.client.errors import Invalid, NotFound
from feedback.client.wire.events import FeedbackTargetType
from feedback.log.models import Entry, Project
from feedback.provenance.models import Run
from feedback.records.models import Event
from feedback.records.threads import on_thread
from reviews.models import Decision, Request

NAMED = ("request", "event", "thread", "run", "person")


@dataclass(frozen=True)
class Subject:
    project: Project
    named: dict[str, str]
    #: What the entries are about. A story is exported whole, so a decision has its question.
    stories: list[UUID]
    #: Runs that belong to it, whether or not an event names them.
    runs: list[str] = field(default_factory=list)


def subject_in(given: Mapping[str, str], project: Project) -> Subject:
    named = {name: given[name] for name in (*NAMED, SINCE, UNTIL) if given.get(name)}
    kinds = [name for name in NAMED if name in named]
    if not kinds:
        events = decisions_in(named, project).values_list("request__event", flat=True)
        return Subject(project, named, list(dict.fromkeys(events)))
    if len(named) > 1:
        raise Invalid.fields((name, "cannot go with the other: name one thing") for name in named)
    stories, runs = _FINDERS[kinds[0]](project, named[kinds[0]])
    if not stories and not runs:
        raise NotFound(f"This project has no such {kinds[0]}.")
    return Subject(project, named, stories, runs)


def filters_in(given: Mapping[str, str]) -> dict[str, object]:
    """What an export was asked for, with ids and days as such."""
    readers = {"request": _id, "event": _id, SINCE: day_in, UNTIL: day_in}
    named = {name: given[name] for name in (*NAMED, SINCE, UNTIL) if given.get(name)}
    return {name: readers[name](name, v) if name in readers else v for name, v in named.items()}


def decisions_in(given: Mapping[str, str], project: Project) -> QuerySet[Decision]:
    since, until = (day_in(name, given.get(name, "")) for name in (SINCE, UNTIL))
    if until < since:
        raise Invalid("The last day must not be before the first day.")
    days = on_days("created_at", since=since, until=until)
    return Decision.objects.filter(days, request__project=project)


type Found = tuple[list[UUID], list[str]]


def _id(name: str, text: str) -> UUID:
    try:
        return UUID(text.strip())
    except ValueError:
        raise Invalid.fields([(name, "must be an id that the desk gave")]) from None


def _events(project: Project, *conditions: Q, **filters: object) -> list[UUID]:
    events = Event.objects.filter(*conditions, project=project, **filters).order_by("position")
    return list(events.values_list("pk", flat=True))


def _request(project: Project, text: str) -> Found:
    requests = Request.objects.filter(project=project, pk=_id("request", text))
    return list(requests.values_list("event", flat=True)), []


def _event(project: Project, text: str) -> Found:
    return _events(project, pk=_id("event", text)), []


def _thread(project: Project, thread_id: str) -> Found:
    runs = Run.objects.filter(project=project, thread_id=thread_id)
    return _events(project, on_thread(project.id, thread_id)), [str(run.run_id) for run in runs]


def _run(project: Project, run_id: str) -> Found:
    """With the requests of the run that it resumes: their answers are why it ran."""
    run = Run.objects.filter(pk=Run.id_for(project.id, run_id), is_erased=False).first()
    paused = run.continuation_of if run else None
    answered = _events(project, run_id=paused, is_request=True) if paused else []
    aimed_at_it = Q(target_type=FeedbackTargetType.RUN, target_id=run_id)
    on_it = _events(project, Q(run_id=run_id) | Q(cited_run_id=run_id) | aimed_at_it)
    return list(dict.fromkeys(answered + on_it)), [run_id] if run else []


def _person(project: Project, email: str) -> Found:
    member = Member.objects.filter(project=project, email=email.strip().lower()).first()
    if member is None:
        return [], []
    tokens = Key.objects.filter(member=member).values_list("pk", flat=True)
    deeds = Entry.objects.filter(project=project, actor=member.actor_id).order_by("position")
    return list(dict.fromkeys([member.id, *tokens, *deeds.values_list("about", flat=True)])), []


_FINDERS = {"request": _request, "event": _event, "thread": _thread, "run": _run, "person": _person}
