"""What an erasure does to routes, to handlers' results and to their outbox rows."""

import json
from functools import partial

from feedback.access.actions.erasure import ErasedPerson
from feedback.client.documents import compact
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.log.erasure import erase_story
from feedback.log.models import Entry
from feedback.log.registry import Data
from feedback.log.writing import Log, writing
from feedback.records.erasure.hooks import ErasureStep
from feedback.routing.entries import RESULT
from feedback.routing.handlers import IS_ROUTING_JOB, parse_handler
from feedback.work.models import Job


def erase(log: Log, step: ErasureStep) -> None:
    """Deletes the jobs, because their errors may quote the event. A running job loses its lease."""
    jobs = Job.objects.filter(IS_ROUTING_JOB, project=log.actor.project_id)
    jobs.filter(about__in=step.events).delete()


def erase_person(actor: Actor, person: ErasedPerson) -> None:
    """Routes go first, so that no new job names the address.

    Jobs go next, so that no result does.
    """
    _erase_in("route.saved", actor, person)
    jobs = Job.objects.filter(IS_ROUTING_JOB, project=actor.project_id)
    with atomic_write():
        jobs.filter(payload__icontains=f':{_as_stored(person)}"').delete()
    _erase_in(RESULT, actor, person)


def _erase_in(entry_type: str, actor: Actor, person: ErasedPerson) -> None:
    entries = Entry.objects.filter(
        project=actor.project_id, type=entry_type, content__body__icontains=_as_stored(person)
    )
    for about in set(entries.values_list("about", flat=True)):
        with writing(actor) as log:
            erase_story(log, about, partial(_without, person))


def _as_stored(person: ErasedPerson) -> str:
    return compact(person.email)[1:-1]


def _without(person: ErasedPerson, entry: Entry) -> Data:
    content: Data = json.loads(entry.content.body)
    if entry.type == RESULT:
        content["handler"] = _unnamed(person, content["handler"])
    elif entry.type == "route.saved":
        handlers = content["definition"]["handlers"]
        content["definition"]["handlers"] = [*dict.fromkeys(_unnamed(person, h) for h in handlers)]
    return content


def _unnamed(person: ErasedPerson, handler: str) -> str:
    name, argument = parse_handler(handler)
    return f"{name}:{person.stand_in}" if (argument or "").lower() == person.email else handler
