"""Putting a request in the queues that the admins' rules call for."""

from collections.abc import Sequence

from feedback.log.writing import Log
from reviews.actions import timers
from reviews.actions.queues import queue_named
from reviews.actions.recording import record
from reviews.domain import queue_rules
from reviews.domain.conditions import Call
from reviews.models import Queue, Request, Rule
from reviews.rules import in_order

_NEW_STAY = {"claimed_by": None, "claimed_until": None, "assigned_to": None, "is_escalated": False}


def queues_touched(log: Log, calls: Sequence[Call], *, named: Queue) -> list[Queue]:
    stored = in_order(log.actor.project_id, Rule.Kind.QUEUE)
    rules = [queue_rules.QueueRule.from_reply(rule.definition) for rule in stored]
    names = queue_rules.queues_for(calls, rules, named=named.name)
    return [named if name == named.name else queue_named(log, name) for name in names]


def itinerary(touched: Sequence[Queue]) -> list[Queue]:
    queues = {queue.name: queue for queue in touched}
    policies = {name: queue.rules for name, queue in queues.items()}
    return [queues[name] for name in queue_rules.itinerary(list(queues), policies)]


def move(log: Log, request: Request, queue: Queue) -> None:
    """Start a request's stay in another queue. The caller gives it a revision there."""
    deadline = request.expires_at
    due = timers.timers_for(queue.rules, now=log.now, deadline=deadline)
    places = {"queue_id": queue.id, "asked_queue_id": request.asked_queue_id or request.queue_id}
    request.queue = queue
    record(log, "request.moved", request, **places, **_NEW_STAY, **due)
    timers.start(log, request, {column: at for column, at in due.items() if at != deadline})
