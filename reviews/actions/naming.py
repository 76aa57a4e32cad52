"""From a name to its queue, within a transaction. A new name makes one, or waits to be placed."""

from feedback.client.errors import Invalid
from feedback.client.wire.requests import DEFAULT_QUEUE
from feedback.domain.queue_names import queue_key
from feedback.log.writing import Log
from reviews.domain.policy import Policy
from reviews.models import Queue
from reviews.policy.queries import closest_to, default_policy, queues_called, stricter_queues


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
    kept = meant.rules.model_dump(include={"reviewers", "remind_after", "slack_channel"})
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
