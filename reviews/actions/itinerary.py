"""Which queues must approve a request: as it is filed, and after each vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from feedback.client.errors import Forbidden
from feedback.client.wire.requests import RequestState
from feedback.log.writing import Log
from reviews.actions import timers
from reviews.actions.naming import queues_named
from reviews.actions.recording import Vote, record
from reviews.domain import votes
from reviews.domain.conditions import Call
from reviews.domain.policy import Policy
from reviews.domain.rules import (
    Case,
    calls_asked,
    calls_sent,
    queues_for,
    rule_against_edit,
    without_covered_queues,
)
from reviews.models import Queue, Request, Revision
from reviews.policy.queries import auto_rules_in, queue_rules_in, stricter_spellings
from reviews.policy.quorum import Policies, Quorum
from reviews.queries import counts_in


@dataclass(frozen=True)
class Itinerary:
    #: The queues that still lack approvals, in order.
    ahead: list[Queue]
    #: Of every queue that the request must satisfy, whether or not it has to go there.
    policies: Policies


_NEW_STAY = {"claimed_by": None, "claimed_until": None, "assigned_to": None, "is_escalated": False}


def queues_touched(log: Log, calls: Sequence[Call], *, named: Sequence[Queue]) -> list[Queue]:
    rules = queue_rules_in(log.actor.project_id)
    names = queues_for(calls, rules, named=named[0].name)
    found = (named if name == named[0].name else queues_named(log, name) for name in names)
    return list(dict.fromkeys(queue for queues in found for queue in queues))


def onward_of(log: Log, revision: Revision) -> list[Queue]:
    return list(dict.fromkeys(queues_named(log, name)[0] for name in revision.onward))


def _queues(log: Log, names: Sequence[str]) -> list[Queue]:
    """By their exact names. A queue whose policy an open request must meet cannot be removed."""
    return [Queue.objects.of(log.actor.project_id).get(name=name) for name in names]


def policies_of(queues: Sequence[Queue], in_force: Policies | None = None) -> Policies:
    """The queues' own, except where a request has one `in_force` already."""
    return {queue.name: (in_force or {}).get(queue.name, queue.rules) for queue in queues}


def through(touched: Sequence[Queue], in_force: Policies | None = None) -> list[Queue]:
    """In order, less each one that another's policy covers.

    A name that is not placed yet comes first, since nobody knows what it will ask for.
    """
    unplaced = dict.fromkeys(queue for queue in touched if queue.is_unplaced)
    queues = {queue.name: queue for queue in touched if not queue.is_unplaced}
    policies = policies_of([*queues.values()], in_force)
    return [*unplaced, *(queues[name] for name in without_covered_queues(list(queues), policies))]


def move(log: Log, request: Request, queue: Queue, *, asked: UUID | None) -> None:
    """Start a request's stay in a queue. `asked` is the one that its agent named, if another."""
    deadline = request.expires_at
    due = timers.timers_for(queue.rules, now=log.now, deadline=deadline)
    places = {"queue_id": queue.id, "asked_queue_id": asked}
    request.queue = queue
    record(log, "request.moved", request, **places, **_NEW_STAY, **due)
    timers.start(log, request, {column: at for column, at in due.items() if at != deadline})


def after_vote(log: Log, quorum: Quorum, vote: Vote, result: votes.VoteCount) -> Itinerary:
    """The queues that will still lack approvals, the present one first.

    An edit adds the queues that its new arguments call for, and takes none away. Otherwise one
    person could lower an amount, change the payee too, and approve alone.
    """
    request, here = quorum.request, quorum.request.queue
    if result.state is RequestState.REJECTED:
        return Itinerary([], quorum.policies)
    needed = list(dict.fromkeys([here, *stricter_spellings(here), *onward_of(log, vote.seen)]))
    policies: Policies = {**policies_of(needed), **quorum.policies}
    if result.revises:
        unmet = _queues(log, quorum.lacking())
        touched = [*_run_rules_again(log, request, vote.actions), *needed, *unmet]
        needed, policies = through(touched, policies), policies_of(touched, policies)
    stays = here in needed and result.state is RequestState.PENDING
    others = [q for q in needed if q != here and not _is_enough(log, request, q, policies[q.name])]
    if not (stays or others or result.revises):
        # A queue that it passed or skipped may have become stricter since, or lost a vote.
        unmet = _queues(log, quorum.lacking(with_vote_of=log.actor))
        others = through(unmet, policies)
    return Itinerary([here, *others] if stays else others, policies)


def _run_rules_again(log: Log, request: Request, actions: votes.Actions) -> list[Queue]:
    """The queues that a proposal belongs in, unless an auto rule would have rejected it."""
    form, graph = request.form, request.event.graph_id
    calls = calls_sent(form, graph, actions)
    named = queues_named(log, (request.asked_queue or request.queue).name)
    touched = queues_touched(log, calls, named=named)
    asked = Case(calls_asked(form, graph), {request.queue.name: request.queue.rules})
    edited = Case(calls, {queue.name: queue.rules for queue in touched})
    if name := rule_against_edit(auto_rules_in(request.project_id), asked=asked, edited=edited):
        raise Forbidden(f"The auto rule {name!r} rejects this, so an edit cannot approve it.")
    return touched


def _is_enough(log: Log, request: Request, queue: Queue, policy: Policy) -> bool:
    return policy.approvals_required == 1 and counts_in(queue, policy, request, log.actor)
