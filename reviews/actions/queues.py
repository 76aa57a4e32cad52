"""Which queues must approve a request: as it is filed, and after each vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from feedback.access.chats import chats
from feedback.client.errors import Forbidden, Invalid
from feedback.client.wire.requests import DEFAULT_QUEUE, RequestState
from feedback.domain.queue_names import queue_key
from feedback.log.writing import Log
from reviews.actions import timers
from reviews.actions.changes import CheckedVote, record_columns
from reviews.domain import votes
from reviews.domain.conditions import Call
from reviews.domain.policy import Policy, channel_field
from reviews.domain.rules import (
    Case,
    calls_asked,
    calls_sent,
    queues_for,
    rule_against_edit,
    without_covered_queues,
)
from reviews.models import Queue, Request, Revision
from reviews.policy.queries import (
    auto_rules_in,
    closest_to,
    default_policy,
    queue_rules_in,
    queues_called,
    stricter_queues,
    stricter_spellings,
)
from reviews.policy.quorum import Policies, Quorum
from reviews.queries import counts_in

_RESET_BY_A_MOVE = {
    "claimed_by": None,
    "claimed_until": None,
    "assigned_to": None,
    "is_escalated": False,
}


def queues_named(log: Log, name: str) -> list[Queue]:
    """The queues that a request which names this one must pass. See `queues_called`."""
    return queues_called(log.actor.project_id, name) or [_create_for_new(log, name)]


def existing_queue(log: Log, name: str) -> Queue:
    """For what an admin types. A misspelt name must not make a queue that is laxer than meant."""
    if queue_key(name) == DEFAULT_QUEUE:
        return queues_named(log, name)[0]
    found = queues_called(log.actor.project_id, name)
    if not found or found[0].is_unplaced:
        raise Invalid.field("queue", "is not one of this project's queues; create it first")
    return found[0]


def _create_for_new(log: Log, name: str) -> Queue:
    """It gets the default queue's policy, unless it may be a slip for a queue that asks more."""
    if queue_key(name) == DEFAULT_QUEUE:
        return create_queue(log, DEFAULT_QUEUE, Policy())
    usual = default_policy(log.actor.project_id)
    meant = closest_to(name, stricter_queues(log.actor.project_id))
    if meant is None:
        return create_queue(log, name, usual)
    # Its requests are shown to no more people than that queue's, and no deadline of ours ends them.
    kept = meant.rules.model_dump(include={"reviewers", "remind_after", *map(channel_field, chats)})
    return create_queue(log, name, Policy.from_reply(kept), resembles=meant)


def create_queue(log: Log, name: str, policy: Policy, *, resembles: Queue | None = None) -> Queue:
    queue = Queue.objects.create(
        project_id=log.actor.project_id,
        name=name,
        key=queue_key(name),
        policy=policy.model_dump(mode="json"),
        resembles=resembles,
    )
    log_queue(log, "queue.created", queue)
    return queue


def log_queue(log: Log, entry_type: str, queue: Queue) -> None:
    facts = {"id": queue.id} | ({"resembles_id": queue.resembles_id} if queue.is_unplaced else {})
    content = {"name": queue.name, "policy": queue.policy}
    log.append(entry_type, about=queue.id, facts=facts, content=content)


@dataclass(frozen=True)
class RequiredQueues:
    #: The queues that still lack approvals, in order.
    ahead: list[Queue]
    #: Of every queue that the request must satisfy, whether or not it has to go there.
    policies: Policies


def queues_for_calls(log: Log, calls: Sequence[Call], *, named: Sequence[Queue]) -> list[Queue]:
    rules = queue_rules_in(log.actor.project_id)
    names = queues_for(calls, rules, named=named[0].name)
    found = (named if name == named[0].name else queues_named(log, name) for name in names)
    return list(dict.fromkeys(queue for queues in found for queue in queues))


def onward_queues(log: Log, revision: Revision) -> list[Queue]:
    return list(dict.fromkeys(queues_named(log, name)[0] for name in revision.onward))


def _queues(log: Log, names: Sequence[str]) -> list[Queue]:
    """By their exact names. A queue whose policy an open request must meet cannot be removed."""
    return [Queue.objects.of(log.actor.project_id).get(name=name) for name in names]


def policies_of(queues: Sequence[Queue], in_force: Policies | None = None) -> Policies:
    """The queues' own, except where a request has one `in_force` already."""
    return {queue.name: (in_force or {}).get(queue.name, queue.rules) for queue in queues}


def queues_to_pass(touched: Sequence[Queue], in_force: Policies | None = None) -> list[Queue]:
    """In order, less each one that another's policy covers.

    A name that is not placed yet comes first, since nobody knows what it will ask for.
    """
    unplaced = dict.fromkeys(queue for queue in touched if queue.is_unplaced)
    queues = {queue.name: queue for queue in touched if not queue.is_unplaced}
    policies = policies_of([*queues.values()], in_force)
    return [*unplaced, *(queues[name] for name in without_covered_queues(list(queues), policies))]


def move_to_queue(log: Log, request: Request, queue: Queue, *, asked: UUID | None) -> None:
    """Start a request's stay in a queue. `asked` is the one that its agent named, if another."""
    deadline = request.expires_at
    due = timers.timers_for(queue.rules, now=log.now, deadline=deadline)
    places = {"queue_id": queue.id, "asked_queue_id": asked}
    request.queue = queue
    record_columns(log, "request.moved", request, **places, **_RESET_BY_A_MOVE, **due)
    timers.start(log, request, {column: at for column, at in due.items() if at != deadline})


def queues_after_vote(
    log: Log, quorum: Quorum, vote: CheckedVote, result: votes.VoteCount
) -> RequiredQueues:
    """The queues that will still lack approvals, the present one first.

    An edit adds the queues that its new arguments call for, and takes none away. Otherwise one
    person could lower an amount, change the payee too, and approve alone.
    """
    request, here = quorum.request, quorum.request.queue
    if result.state is RequestState.REJECTED:
        return RequiredQueues([], quorum.policies)
    needed = list(dict.fromkeys([here, *stricter_spellings(here), *onward_queues(log, vote.seen)]))
    policies: Policies = {**policies_of(needed), **quorum.policies}
    if result.revises:
        unmet = _queues(log, quorum.lacking())
        touched = [*_run_rules_again(log, request, vote.actions), *needed, *unmet]
        needed, policies = queues_to_pass(touched, policies), policies_of(touched, policies)
    stays = here in needed and result.state is RequestState.PENDING
    others = [
        q
        for q in needed
        if q != here and not _one_vote_satisfies(log, request, q, policies[q.name])
    ]
    if not (stays or others or result.revises):
        # A queue that it passed or skipped may have become stricter since, or lost a vote.
        unmet = _queues(log, quorum.lacking(with_vote_of=log.actor))
        others = queues_to_pass(unmet, policies)
    return RequiredQueues([here, *others] if stays else others, policies)


def _run_rules_again(log: Log, request: Request, actions: votes.Actions) -> list[Queue]:
    """The queues that a proposal belongs in, unless an auto rule would have rejected it."""
    form, graph = request.form, request.event.graph_id
    calls = calls_sent(form, graph, actions)
    named = queues_named(log, (request.asked_queue or request.queue).name)
    touched = queues_for_calls(log, calls, named=named)
    asked = Case(calls_asked(form, graph), {request.queue.name: request.queue.rules})
    edited = Case(calls, {queue.name: queue.rules for queue in touched})
    if name := rule_against_edit(auto_rules_in(request.project_id), asked=asked, edited=edited):
        raise Forbidden(f"The auto rule {name!r} rejects this, so an edit cannot approve it.")
    return touched


def _one_vote_satisfies(log: Log, request: Request, queue: Queue, policy: Policy) -> bool:
    return policy.approvals_required == 1 and counts_in(queue, policy, request, log.actor)
