"""Creating, changing and removing queues."""

from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.client.errors import Conflict
from feedback.client.wire.requests import DEFAULT_QUEUE
from feedback.domain.actors import Actor, Permission
from feedback.log.statements import ID, TEXT, prepared
from feedback.log.writing import Log, writing
from reviews.domain.policy import Policy
from reviews.models import Queue
from reviews.policy.queries import Named, find_queue, what_needs


def save_queue(name: str, policy: Policy, *, actor: Actor) -> Queue:
    """Create a queue or replace its policy. Pending revisions keep the one they were made under."""
    actor.require(Permission.MANAGE)
    Named.from_input({"name": name})
    with writing(actor) as log:
        queue = Queue.objects.of(actor.project_id).filter(name=name).first()
        if queue is None:
            return _create(log, name, policy)
        if queue.rules != policy:
            queue.policy = policy.model_dump(mode="json")
            queue.save(update_fields=("policy",))
            _log(log, "queue.changed", queue)
    return queue


def remove_queue(name: str, *, actor: Actor) -> None:
    """Its closed requests stay. Its name is then as new as any other."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        queue = find_queue(name, actor=actor)
        if need := next(what_needs(queue), None):
            raise Conflict(f"This queue cannot be removed: {need}.")
        queue.is_removed = True
        queue.save(update_fields=("is_removed",))
        log.append("queue.removed", about=queue.id, facts={"id": queue.id})


def queue_named(log: Log, name: str) -> Queue:
    """A name that is new gets the default queue's policy, so that a typo is no way round it."""
    by_name = {queue.name: queue for queue in _named_or_default(log.actor.project_id, name)}
    if name in by_name:
        return by_name[name]
    return _create(log, name, by_name[DEFAULT_QUEUE].rules if by_name else Policy())


@prepared(ID, TEXT)
def _named_or_default(project_id: UUID, name: str) -> QuerySet[Queue]:
    return Queue.objects.of(project_id).filter(Q(name=name) | Q(name=DEFAULT_QUEUE))


def _create(log: Log, name: str, policy: Policy) -> Queue:
    queue = Queue.objects.create(
        project_id=log.actor.project_id, name=name, policy=policy.model_dump(mode="json")
    )
    _log(log, "queue.created", queue)
    return queue


def _log(log: Log, entry_type: str, queue: Queue) -> None:
    content = {"name": queue.name, "policy": queue.policy}
    log.append(entry_type, about=queue.id, facts={"id": queue.id}, content=content)
