"""Creating, changing and removing queues."""

from feedback.client.errors import Conflict, Invalid
from feedback.client.wire.requests import DEFAULT_QUEUE
from feedback.domain.actors import Actor, Permission
from feedback.domain.queue_names import queue_key
from feedback.log.writing import writing
from reviews.actions.naming import create_queue, log_queue
from reviews.actions.placing import place_requests
from reviews.actions.recount import follow_policy
from reviews.domain.policy import Policy
from reviews.models import Queue
from reviews.policy.queries import ValidName, find_queue, queue_named_by_admin, reasons_to_keep


def save_queue(name: str, policy: Policy, *, actor: Actor) -> Queue:
    """Create a queue or replace its policy. Open requests get the stricter of the two."""
    actor.require(Permission.MANAGE)
    ValidName.from_input({"name": name})
    with writing(actor) as log:
        queue = queue_named_by_admin(actor.project_id, name)
        if queue is None:
            is_default = queue_key(name) == DEFAULT_QUEUE
            return create_queue(log, DEFAULT_QUEUE if is_default else name, policy)
        if queue.alias_of is not None:
            raise Invalid.field("name", f"is an alias of {queue.alias_of.name!r}; remove it first")
        was, was_unplaced = queue.rules, queue.is_unplaced
        if was_unplaced or was != policy:
            queue.policy, queue.resembles = policy.model_dump(mode="json"), None
            queue.save(update_fields=("policy", "resembles"))
            log_queue(log, "queue.changed", queue)
        if was_unplaced:
            place_requests(log, queue)
        elif was != policy:
            follow_policy(log, queue, was=was)
    return queue


def remove_queue(name: str, *, actor: Actor) -> None:
    """Its closed requests stay. Its name is then as new as any other."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        queue = find_queue(name, actor=actor)
        if need := next(reasons_to_keep(queue), None):
            raise Conflict(f"This queue cannot be removed: {need}.")
        queue.is_removed = True
        queue.save(update_fields=("is_removed",))
        log.append("queue.removed", about=queue.id, facts={"id": queue.id})
