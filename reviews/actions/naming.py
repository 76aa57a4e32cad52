"""From a name to its queue, within a transaction. A new name makes one, or waits to be placed."""

from difflib import SequenceMatcher

from feedback.client.errors import Invalid
from feedback.client.wire.requests import DEFAULT_QUEUE
from feedback.domain.queue_names import is_close, queue_key
from feedback.log.writing import Log
from reviews.domain.policy import Policy
from reviews.models import Queue
from reviews.policy.queries import auto_rules_in, queues_called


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
    usual = next((q.rules for q in queues_called(log.actor.project_id, DEFAULT_QUEUE)), Policy())
    meant = _stricter_and_close(log, name, usual)
    if meant is None:
        return create_queue(log, name, usual)
    # Its requests are shown to no more people than that queue's, and no deadline of ours ends them.
    kept = meant.rules.model_dump(include={"reviewers", "remind_after", "slack_channel"})
    return create_queue(log, name, Policy.from_reply(kept), resembles=meant)


def _stricter_and_close(log: Log, name: str, usual: Policy) -> Queue | None:
    queues = Queue.objects.of(log.actor.project_id)
    names = [known for known in queues.values_list("name", flat=True) if is_close(name, known)]
    if not names:
        return None
    rules = auto_rules_in(log.actor.project_id).values()
    guarded = {r.queue for r in rules if r.decision == "reject" and not r.shadow}
    close = queues.filter(name__in=names).order_by("name")
    stricter = [q for q in close if q.name in guarded or not usual.covers(q.rules)]
    # The closest one, since that is what the admin is offered, and whose channel hears of it.
    key = queue_key(name)
    return max(stricter, key=lambda q: SequenceMatcher(None, key, q.key).ratio(), default=None)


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
