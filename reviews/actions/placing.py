"""Placing a name that is close to a stricter queue's, and with it the requests that wait there."""

from feedback.client.errors import Conflict, Invalid
from feedback.client.wire.base import Identifier, Wire
from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import Log, writing
from reviews.actions import itinerary
from reviews.actions.auto_rules import apply_auto_rules
from reviews.actions.naming import create_queue, existing_queue, queues_named
from reviews.actions.recording import record_revision
from reviews.actions.recount import note_shortfall
from reviews.domain.policy import Policy
from reviews.domain.rules import calls_asked
from reviews.models import Queue, Request
from reviews.policy.queries import find_alias, reasons_to_keep, spelt_like, was_asked_again
from reviews.policy.quorum import quorum_of


class AliasDraft(Wire):
    name: Identifier
    queue: Identifier


def add_alias(name: str, queue: str, *, actor: Actor) -> Queue:
    """Make a name mean an existing queue, for the requests that wait under it and all to come."""
    actor.require(Permission.MANAGE)
    AliasDraft.from_input({"name": name, "queue": queue})
    with writing(actor) as log:
        target = existing_queue(log, queue)
        alias = next(iter(spelt_like(actor.project_id, name)), None)
        if alias is None:
            alias = create_queue(log, name, Policy(), resembles=target)
        if alias.alias_of_id == target.id:
            return alias
        if alias.alias_of is not None:
            raise Conflict(f"{name!r} means {alias.alias_of.name!r}. Remove that alias first.")
        if not alias.is_unplaced:
            raise Invalid.field("name", "is the name of a queue")
        alias.resembles, alias.alias_of = None, target
        alias.save(update_fields=("resembles", "alias_of"))
        log.append("queue.aliased", about=alias.id, facts={"id": alias.id, "queue_id": target.id})
        place_requests(log, alias)
    return alias


def remove_alias(name: str, *, actor: Actor) -> None:
    """The name is then as new as any other."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        alias = find_alias(name, actor=actor)
        if need := next(reasons_to_keep(alias), None):
            raise Conflict(f"This name cannot be removed: {need}.")
        alias.is_removed = True
        alias.save(update_fields=("is_removed",))
        log.append("queue.removed", about=alias.id, facts={"id": alias.id})


def place_requests(log: Log, placed: Queue) -> None:
    """Finish filing what waited under a name, which has just become a queue or an alias."""
    named = queues_named(log, placed.name)
    waiting = Request.objects.filter(queue=placed, state=RequestState.PENDING)
    for request in waiting.select_related("event").order_by("position"):
        revision = request.latest_revision()
        touched = list(dict.fromkeys([*named, *itinerary.onward_of(log, revision)]))
        # The name's own policy only stood in for the one that it has now.
        in_force = {n: p for n, p in quorum_of(request).policies.items() if n != placed.name}
        first, *onward = itinerary.through(touched, in_force)
        itinerary.move(log, request, first, asked=None if first == named[0] else named[0].id)
        policies = {**itinerary.policies_of(touched), **in_force}
        record_revision(log, request, revision.proposed, onward=onward, policies=policies)
        note_shortfall(quorum_of(request))
        is_as_filed = revision.number == 1 and not was_asked_again(request)
        if is_as_filed and not request.is_overdue(log.now):
            calls = calls_asked(request.form, request.event.graph_id)
            # Anew, as a rule may name a queue that the itinerary left out.
            touched += itinerary.queues_touched(log, calls, named=named)
            apply_auto_rules(log, request, calls, touched)
