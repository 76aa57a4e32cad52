"""Which queues must approve a request: as it is filed, and after each vote."""

from collections.abc import Sequence
from uuid import UUID

from feedback.client.errors import Forbidden
from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor
from feedback.log.writing import Log
from reviews.actions import timers
from reviews.actions.naming import queues_named
from reviews.actions.recording import Vote, record
from reviews.domain import queue_rules, tally
from reviews.domain.auto_rules import Case, barring
from reviews.domain.calls import calls_asked, calls_sent
from reviews.domain.conditions import Call
from reviews.models import Queue, Request, Revision
from reviews.policy.queries import auto_rules_in, queue_rules_in, stricter_namesakes
from reviews.queries import counts_in

_NEW_STAY = {"claimed_by": None, "claimed_until": None, "assigned_to": None, "is_escalated": False}


def queues_touched(log: Log, calls: Sequence[Call], *, named: Sequence[Queue]) -> list[Queue]:
    rules = queue_rules_in(log.actor.project_id)
    names = queue_rules.queues_for(calls, rules, named=named[0].name)
    found = (named if name == named[0].name else queues_named(log, name) for name in names)
    return list(dict.fromkeys(queue for queues in found for queue in queues))


def onward_of(log: Log, revision: Revision) -> list[Queue]:
    return list(dict.fromkeys(queues_named(log, name)[0] for name in revision.onward))


def through(touched: Sequence[Queue]) -> list[Queue]:
    """In order, less each one that another's policy covers.

    A name that is not placed yet comes first, since nobody knows what it will ask for.
    """
    unplaced = dict.fromkeys(queue for queue in touched if queue.is_unplaced)
    queues = {queue.name: queue for queue in touched if not queue.is_unplaced}
    policies = {name: queue.rules for name, queue in queues.items()}
    return [*unplaced, *(queues[name] for name in queue_rules.itinerary(list(queues), policies))]


def move(log: Log, request: Request, queue: Queue, *, asked: UUID | None) -> None:
    """Start a request's stay in a queue. `asked` is the one that its agent named, if another."""
    deadline = request.expires_at
    due = timers.timers_for(queue.rules, now=log.now, deadline=deadline)
    places = {"queue_id": queue.id, "asked_queue_id": asked}
    request.queue = queue
    record(log, "request.moved", request, **places, **_NEW_STAY, **due)
    timers.start(log, request, {column: at for column, at in due.items() if at != deadline})


def after_vote(log: Log, request: Request, vote: Vote, result: tally.Tally) -> list[Queue]:
    """The queues that will still lack approvals, the present one first.

    An edit adds the queues that its new arguments call for, and takes none away. Otherwise one
    person could lower an amount, change the payee too, and approve alone.
    """
    if result.state is RequestState.REJECTED:
        return []
    here = request.queue
    needed = list(dict.fromkeys([here, *stricter_namesakes(here), *onward_of(log, vote.seen)]))
    if result.revises:
        needed = through([*_run_rules_again(log, request, vote.actions), *needed])
    stays = here in needed and result.state is RequestState.PENDING
    others = [q for q in needed if q != here and not _is_enough(log.actor, request, q)]
    return [here, *others] if stays else others


def _run_rules_again(log: Log, request: Request, actions: tally.Actions) -> list[Queue]:
    """The queues that a proposal belongs in, unless an auto rule would have rejected it."""
    form, graph = request.form, request.event.graph_id
    calls = calls_sent(form, graph, actions)
    named = queues_named(log, (request.asked_queue or request.queue).name)
    touched = queues_touched(log, calls, named=named)
    asked = Case(calls_asked(form, graph), {request.queue.name: request.queue.rules})
    edited = Case(calls, {queue.name: queue.rules for queue in touched})
    if name := barring(auto_rules_in(request.project_id), asked=asked, edited=edited):
        raise Forbidden(f"The auto rule {name!r} rejects this, so an edit cannot approve it.")
    return touched


def _is_enough(actor: Actor, request: Request, queue: Queue) -> bool:
    return queue.rules.approvals_required == 1 and counts_in(queue, request, actor)
