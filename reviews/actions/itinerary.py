"""Which queues must approve a request: as it is filed, and after each vote."""

from collections.abc import Sequence

from feedback.client.errors import Forbidden
from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor
from feedback.log.writing import Log
from reviews.actions.queues import queue_named
from reviews.actions.recording import Vote
from reviews.domain import queue_rules, tally
from reviews.domain.auto_rules import Case, barring
from reviews.domain.calls import calls_asked, calls_sent
from reviews.domain.conditions import Call
from reviews.models import Queue, Request
from reviews.policy.queries import auto_rules_in, queue_rules_in
from reviews.queries import counts_in


def queues_touched(log: Log, calls: Sequence[Call], *, named: Queue) -> list[Queue]:
    rules = queue_rules_in(log.actor.project_id)
    names = queue_rules.queues_for(calls, rules, named=named.name)
    return [named if name == named.name else queue_named(log, name) for name in names]


def through(touched: Sequence[Queue]) -> list[Queue]:
    """In order, less each one that another's policy covers."""
    queues = {queue.name: queue for queue in touched}
    policies = {name: queue.rules for name, queue in queues.items()}
    return [queues[name] for name in queue_rules.itinerary(list(queues), policies)]


def after_vote(log: Log, request: Request, vote: Vote, result: tally.Tally) -> list[Queue]:
    """The queues that will still lack approvals, the present one first.

    An edit adds the queues that its new arguments call for, and takes none away. Otherwise one
    person could lower an amount, change the payee too, and approve alone.
    """
    if result.state is RequestState.REJECTED:
        return []
    here = request.queue
    needed = [here, *(queue_named(log, name) for name in vote.seen.onward)]
    if result.revises:
        needed = through([*_run_rules_again(log, request, vote.actions), *needed])
    stays = here in needed and result.state is RequestState.PENDING
    others = [q for q in needed if q != here and not _is_enough(log.actor, request, q)]
    return [here, *others] if stays else others


def _run_rules_again(log: Log, request: Request, actions: tally.Actions) -> list[Queue]:
    """The queues that a proposal belongs in, unless an auto rule would have rejected it."""
    form, graph = request.form, request.event.graph_id
    calls = calls_sent(form, graph, actions)
    touched = queues_touched(log, calls, named=request.asked_queue or request.queue)
    asked = Case(calls_asked(form, graph), {request.queue.name: request.queue.rules})
    edited = Case(calls, {queue.name: queue.rules for queue in touched})
    if name := barring(auto_rules_in(request.project_id), asked=asked, edited=edited):
        raise Forbidden(f"The auto rule {name!r} rejects this, so an edit cannot approve it.")
    return touched


def _is_enough(actor: Actor, request: Request, queue: Queue) -> bool:
    return queue.rules.approvals_required == 1 and counts_in(queue, request, actor)
