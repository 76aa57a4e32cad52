"""The evidence file: whole stories from the log, in a form in which each entry can be checked.

A story is all the entries about one thing. The file is a JSON document with an entry on each line.
It is made a few stories at a time, so no transaction stays open for a slow reader. A file that is
cut short does not parse, and the last line is a signature on all the bytes before it.
"""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from hashlib import sha256
from itertools import batched
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from feedback.access.audit.filters import SINCE, UNTIL, day_in, on_days
from feedback.access.models import Key, Member
from feedback.access.queries import actor_names
from feedback.client.errors import Invalid, NotFound
from feedback.client.evidence import BEFORE_SIGNATURE, SIGNATURE_KIND
from feedback.client.wire.events import FeedbackTargetType
from feedback.domain.actors import GRANT
from feedback.log.models import Entry, Head, Project
from feedback.provenance.models import Conversation, Run
from feedback.records.models import Event
from feedback.records.threads import on_thread
from feedback.signing.keys import Signer
from reviews.models import Decision, File, Grant, Request

NAMED = ("request", "event", "thread", "run", "person")


#: The stories and the runs of a subject.
type _Found = tuple[list[UUID], list[str]]

_FORMAT = "feedback-desk-evidence/1"
STORIES_AT_ONCE = 50


@dataclass(frozen=True)
class ExportSubject:
    """What an export is about, and which stories in the log it takes."""

    project: Project
    named: dict[str, str]
    #: The ids that the entries are about. A story is exported whole, so that a decision comes with
    #: its question.
    stories: list[UUID]
    #: Runs that belong to the subject, whether or not an event names them.
    runs: list[str] = field(default_factory=list)


def subject_in(given: Mapping[str, str], project: Project) -> ExportSubject:
    named = {name: given[name] for name in (*NAMED, SINCE, UNTIL) if given.get(name)}
    kinds = [name for name in NAMED if name in named]
    if not kinds:
        events = decisions_in(named, project).values_list("request__event", flat=True)
        return ExportSubject(project, named, list(dict.fromkeys(events)))
    if len(named) > 1:
        raise Invalid.fields((name, "cannot go with the other: name one thing") for name in named)
    stories, runs = _FINDERS[kinds[0]](project, named[kinds[0]])
    if not stories and not runs:
        raise NotFound(f"This project has no such {kinds[0]}.")
    return ExportSubject(project, named, stories, runs)


def filters_in(given: Mapping[str, str]) -> dict[str, object]:
    """An export's filters for its log entry, with ids and days parsed."""
    readers = {"request": _id, "event": _id, SINCE: day_in, UNTIL: day_in}
    named = {name: given[name] for name in (*NAMED, SINCE, UNTIL) if given.get(name)}
    return {name: readers[name](name, v) if name in readers else v for name, v in named.items()}


def decisions_in(given: Mapping[str, str], project: Project) -> QuerySet[Decision]:
    since, until = (day_in(name, given.get(name, "")) for name in (SINCE, UNTIL))
    if until < since:
        raise Invalid("The last day must not be before the first day.")
    days = on_days("created_at", since=since, until=until)
    return Decision.objects.filter(days, request__project=project)


def evidence_of(subject: ExportSubject, *, exported_by: str, signer: Signer) -> Iterator[str]:
    written = sha256()
    for part in _parts(subject, exported_by):
        written.update(part.encode())
        yield part
    signature = signer.sign({"sha256": written.hexdigest()}, kind=SIGNATURE_KIND)
    yield f'{BEFORE_SIGNATURE}{signature}"}}\n'


def _id(name: str, text: str) -> UUID:
    try:
        return UUID(text.strip())
    except ValueError:
        raise Invalid.fields([(name, "must be an id that the desk gave")]) from None


def _events(project: Project, *conditions: Q, **filters: object) -> list[UUID]:
    events = Event.objects.filter(*conditions, project=project, **filters).order_by("position")
    return list(events.values_list("pk", flat=True))


def _find_request(project: Project, text: str) -> _Found:
    requests = Request.objects.filter(project=project, pk=_id("request", text))
    return list(requests.values_list("event", flat=True)), []


def _find_event(project: Project, text: str) -> _Found:
    return _events(project, pk=_id("event", text)), []


def _find_thread(project: Project, thread_id: str) -> _Found:
    runs = Run.objects.filter(project=project, thread_id=thread_id)
    return _events(project, on_thread(project.id, thread_id)), [str(run.run_id) for run in runs]


def _find_run(project: Project, run_id: str) -> _Found:
    """Includes the requests of the run that this run resumes: their answers are why it ran."""
    run = Run.objects.filter(pk=Run.id_for(project.id, run_id), is_erased=False).first()
    paused = run.continuation_of if run else None
    answered = _events(project, run_id=paused, is_request=True) if paused else []
    aimed_at_it = Q(target_type=FeedbackTargetType.RUN, target_id=run_id)
    on_it = _events(project, Q(run_id=run_id) | Q(cited_run_id=run_id) | aimed_at_it)
    return list(dict.fromkeys(answered + on_it)), [run_id] if run else []


def _find_person(project: Project, email: str) -> _Found:
    member = Member.objects.filter(project=project, email=email.strip().lower()).first()
    if member is None:
        return [], []
    tokens = Key.objects.filter(member=member).values_list("pk", flat=True)
    own_entries = Entry.objects.filter(project=project, actor=member.actor_id).order_by("position")
    return list(
        dict.fromkeys([member.id, *tokens, *own_entries.values_list("about", flat=True)])
    ), []


_FINDERS = {
    "request": _find_request,
    "event": _find_event,
    "thread": _find_thread,
    "run": _find_run,
    "person": _find_person,
}


def _parts(subject: ExportSubject, exported_by: str) -> Iterator[str]:
    project, actors = subject.project, set[str]()
    opening = {
        "format": _FORMAT,
        "project": {"id": str(project.id), "slug": project.slug},
        "subject": subject.named,
        "exported_by": exported_by,
        "exported_at": timezone.now().isoformat(),
    }
    yield _json(opening).removesuffix("}")
    yield from _array("entries", _entries(subject, actors))
    yield from _array("runs", _runs(subject))
    yield from _array("conversations", _conversations(subject))
    yield from _array("files", _files(subject), at_once=1)
    # The head is read last, so that it is at or beyond every entry above.
    head = Head.objects.filter(project=project).values("position", "hash").get()
    yield f',\n"actors": {_json(actor_names(sorted(actors)))},\n"head": {_json(head)}'


def _json(document: Any) -> str:
    return json.dumps(document, default=lambda moment: moment.isoformat())


def _array(name: str, items: Iterable[Any], *, at_once: int = 100) -> Iterator[str]:
    yield f',\n"{name}": ['
    for index, some in enumerate(batched(items, at_once)):
        yield ("," if index else "") + ",".join(f"\n{_json(item)}" for item in some)
    yield "\n]"


def _entries(subject: ExportSubject, actors: set[str]) -> Iterator[dict[str, Any]]:
    """The actors' own stories come last, and prove whose each opaque id is.

    A grant's story is that of the request it was given with, which names its giver in turn.
    """
    told, untold = set[UUID](), subject.stories
    while untold:
        for entry in _stories(subject, untold):
            actors.add(entry["actor"])
            yield entry
        told.update(untold)
        untold = sorted(_stories_of(actors) - told)


def _stories_of(actors: set[str]) -> set[UUID]:
    own = {actor: UUID(pk) for actor in actors if (pk := actor.partition(":")[2])}
    grants = [pk for actor, pk in own.items() if actor.startswith(f"{GRANT}:")]
    given_with = (
        event
        for some in batched(grants, STORIES_AT_ONCE)
        for event in Grant.objects.filter(pk__in=some).values_list("event", flat=True)
    )
    return {*own.values(), *given_with} - {*grants}


def _stories(subject: ExportSubject, abouts: list[UUID]) -> Iterator[dict[str, Any]]:
    before = Entry.objects.filter(project=OuterRef("project"), position=OuterRef("position") - 1)
    entries = Entry.objects.select_related("content").annotate(
        previous=Subquery(before.values("hash"))
    )
    for some in batched(abouts, STORIES_AT_ONCE):
        for entry in entries.filter(about__in=some).order_by("position"):
            if entry.project_id == subject.project.id:
                yield _as_hashed(entry, entry.previous or "")


def _as_hashed(entry: Entry, previous_hash: str) -> dict[str, Any]:
    """`facts` and `content` stay text, since it is their stored bytes that were hashed."""
    content = getattr(entry, "content", None)
    return {
        "previous_hash": previous_hash,
        "project_id": str(entry.project_id),
        "position": entry.position,
        "type": entry.type,
        "version": entry.version,
        "occurred_at": entry.occurred_at.astimezone(UTC).isoformat(timespec="microseconds"),
        "actor": entry.actor,
        "via": entry.via,
        "about": str(entry.about),
        "facts": entry.facts,
        "content_digest": entry.content_digest,
        "hash": entry.hash,
        "salt": content and content.salt,
        "content": content and content.body,
    }


def _runs(subject: ExportSubject) -> Iterator[dict[str, Any]]:
    """The runs that the events name, and every earlier run that those continue."""
    wanted, seen = {*subject.runs, *_runs_named(subject)}, set[str]()
    while unseen := sorted(wanted - seen):
        seen.update(unseen)
        for some in batched(unseen, STORIES_AT_ONCE):
            ids = [Run.id_for(subject.project.id, run_id) for run_id in some]
            for run in Run.objects.filter(pk__in=ids, is_erased=False).order_by("started_at"):
                wanted.update(filter(None, [run.continuation_of]))
                yield _as_recorded(run)


def _runs_named(subject: ExportSubject) -> Iterator[str]:
    for some in batched(subject.stories, STORIES_AT_ONCE):
        events = Event.objects.filter(pk__in=some)
        for event in events.only("run_id", "provenance", "target_type", "target_id"):
            yield from event.runs


def _as_recorded(run: Run) -> dict[str, Any]:
    names = (
        "run_id",
        "graph_id",
        "thread_id",
        "continuation_of",
        "status",
        "started_at",
        "ended_at",
    )
    records = list(run.records.order_by("occurred_at", "id").values("kind", "body"))
    return {name: getattr(run, name) for name in (*names, "is_cut")} | {"records": records}


def _conversations(subject: ExportSubject) -> Iterator[dict[str, Any]]:
    for some in batched(subject.stories, STORIES_AT_ONCE):
        for each in Conversation.objects.filter(event__in=some).order_by("event"):
            yield {"about": str(each.event_id), "messages": each.messages}


def _files(subject: ExportSubject) -> Iterator[dict[str, Any]]:
    """Each file once, read one at a time. A `request.filed` entry holds its hash."""
    files, ids = File.objects.filter(project=subject.project.id), set[UUID]()
    for some in batched(subject.stories, STORIES_AT_ONCE):
        ids.update(files.filter(requests__event__in=some).values_list("pk", flat=True))
    for pk in sorted(ids):
        for file in files.filter(pk=pk):
            yield {"sha256": file.sha256, "data": b64encode(file.content).decode()}
