"""Recording how a delivery ended."""

from collections.abc import Sequence

from feedback.client.wire.deliveries import ToolStatus
from feedback.client.wire.events import FeedbackStatus
from feedback.client.wire.threads import Outcome
from feedback.log.redaction import redact
from feedback.log.writing import Log
from feedback.records.actions import advance, check_item_size
from reviews.entries import FINISHED_CONTENT
from reviews.models import Delivery, Request


def redact_outcome(outcome: Outcome) -> Outcome:
    check_item_size(outcome.result)
    shown = redact(outcome.model_dump(mode="json", include={"cause", "tools", "result"}))
    shown["tools"] = [ToolStatus.from_reply(tool) for tool in shown["tools"]]
    return outcome.model_copy(update=shown)


def record_outcome(
    log: Log, delivery: Delivery, outcome: Outcome, next_requests: Sequence[Request] = ()
) -> None:
    """Finish a delivery within a transaction. The outcome has been redacted."""
    delivery.state, delivery.cause, delivery.last_error = outcome.state, outcome.cause, None
    delivery.run, delivery.result = outcome.run and outcome.run.value, outcome.result
    delivery.tools = [tool.model_dump() for tool in outcome.tools]
    delivery.next_requests = [str(request.id) for request in next_requests]
    delivery.finished_at = log.now
    changed = ("state", "run", "next_requests", "finished_at", "last_error", *FINISHED_CONTENT)
    delivery.save(update_fields=changed)
    event = Request.objects.select_related("event").get(pk=delivery.request_id).event
    facts = {
        "delivery_id": delivery.id,
        "request_id": delivery.request_id,
        "state": delivery.state,
        "run": delivery.run,
        "next_requests": delivery.next_requests,
    }
    content = {name: getattr(delivery, name) for name in FINISHED_CONTENT}
    content |= {"graph": event.graph_id, "thread_id": event.thread_id, "metadata": event.metadata}
    log.append("delivery.finished", about=event.id, facts=facts, content=content)
    if outcome.state == "delivered" and event.status == FeedbackStatus.HANDLED:
        advance(log, event, FeedbackStatus.RESOLVED)
