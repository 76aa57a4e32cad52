"""The handler `resolve`."""

from feedback.client.errors import IllegalMove
from feedback.client.wire.events import FeedbackEvent, FeedbackStatus
from feedback.contracts import FeedbackHandlerResult, HandlerContext
from feedback.domain.actors import Actor
from feedback.extensions.redaction import redact
from feedback.log.writing import writing
from feedback.records.actions import advance_as_far_as
from feedback.records.queries import find_event
from feedback.routing.handlers import Offer


class Resolve:
    def handle(self, feedback: FeedbackEvent, context: HandlerContext) -> FeedbackHandlerResult:
        actor = Actor.system(context.project_id)
        resolution = redact(context.argument or "Resolved by a route.")
        with writing(actor) as log:
            event = find_event(feedback.feedback_id, actor=actor)
            try:
                advance_as_far_as(log, event, FeedbackStatus.RESOLVED, resolution=resolution)
            except IllegalMove as objection:
                return FeedbackHandlerResult(False, objection.detail)
        if event.is_request:
            return FeedbackHandlerResult(False, "A request is closed only by its decision.")
        if event.status != FeedbackStatus.RESOLVED:
            return FeedbackHandlerResult(False, f"It was {event.status} already.")
        return FeedbackHandlerResult(True, "Resolved.")


OFFER = Offer(Resolve(), "Resolves the event, with these words as its resolution.", "WORDS")
