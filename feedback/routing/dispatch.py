"""Running one handler on one event, and storing what it says."""

from typing import Any

from django.conf import settings

from feedback.client.documents import compact, plain_text, to_json
from feedback.client.errors import IllegalMove
from feedback.client.wire.events import FeedbackEvent, FeedbackStatus
from feedback.contracts import FeedbackHandlerResult, GiveUp, HandlerContext
from feedback.domain.actors import Actor
from feedback.extensions import time_limits
from feedback.extensions.redaction import redact
from feedback.log.writing import Log, writing
from feedback.records import extensions
from feedback.records.actions import advance_as_far_as
from feedback.records.models import Event
from feedback.routing import sinks
from feedback.routing.entries import RESULT
from feedback.routing.handlers import (
    LANE_PREFIX,
    RouteHandler,
    Sent,
    add_route_handler,
    job_kind,
    parse_handler,
    route_handlers,
)
from feedback.routing.queries import arrival_of, results_of, slug_of
from feedback.routing.router import Arrival
from feedback.work import outbox
from feedback.work.models import Job

_LONGEST_DETAIL = 10_000


def add_handler(name: str, handler: RouteHandler) -> None:
    """Let routes name one of the desk's own handlers. Call it from `AppConfig.ready()`."""
    add_route_handler(name, handler)
    add_lane(name)


def add_lane(name: str) -> None:
    outbox.add_job_kind(job_kind(name), dispatch)


def dispatch(job: Job) -> bool | None:
    event = Event.objects.get(pk=job.about)
    # An earlier try may have stored its result, in a process that then died.
    if event.erased_at is not None or _has_result(job):
        return None
    with sinks.reporting_failure(job, handler=job.payload["handler"]):
        result, has_sent = _run(event.as_wire(), _context_of(job))
        _store(job, result.handled, _storable(result.detail))
    return has_sent


def _has_result(job: Job) -> bool:
    return any(result.data["id"] == str(job.id) for result in results_of(job.about))


def _context_of(job: Job) -> HandlerContext:
    name, argument = parse_handler(job.payload["handler"])
    return HandlerContext(
        id=job.id,
        project=slug_of(job.project_id),
        project_id=job.project_id,
        handler=name,
        argument=argument,
        attempt=job.tries,
        routes=tuple(job.payload["routes"]),
        topics=Arrival.of(arrival_of(job)).topics,
    )


def _run(feedback: FeedbackEvent, context: HandlerContext) -> tuple[FeedbackHandlerResult, bool]:
    """Returns the result, and whether a message was sent.

    The result alone would not tell, because middleware may replace it.
    """
    handler, owner = route_handlers()[context.handler].handler, LANE_PREFIX + context.handler
    has_sent = False

    def handle(passed: FeedbackEvent) -> FeedbackHandlerResult:
        nonlocal has_sent
        own = _checked(time_limits.awaited(owner, handler.handle(passed, context)), "The handler")
        has_sent |= isinstance(own, Sent)
        return own

    chain = extensions.through_middleware("dispatch", context, handle)
    if context.handler not in {*settings.HANDLERS, *settings.CHANNELS} and chain is handle:
        # Built-in handlers have their own timeouts, so they need no extra thread or connection.
        result = handle(feedback)
    else:
        result = time_limits.call(owner, context.id, lambda: chain(feedback))
    return _checked(result, "Middleware"), has_sent


def _checked(result: Any, who: str) -> FeedbackHandlerResult:
    if not isinstance(result, FeedbackHandlerResult) or not isinstance(result.handled, bool):
        raise GiveUp(
            f"{who} must return a FeedbackHandlerResult whose `handled` is True or False, and "
            f"returned this {type(result).__name__}. Mend it, and then retry."
        )
    return result


def _storable(detail: Any) -> Any:
    """Redacts before it shortens, because redaction might not recognise half of a secret."""
    redacted = redact(to_json(detail))
    text = redacted if isinstance(redacted, str) else compact(redacted)
    return redacted if len(text) <= _LONGEST_DETAIL else plain_text(text, longest=_LONGEST_DETAIL)


def _store(job: Job, handled: bool, detail: Any) -> None:
    with writing(Actor.system(job.project_id)) as log:
        event = Event.objects.get(pk=job.about)
        has_lease = Job.objects.filter(pk=job.pk).under(job.lease_token).exists()
        if not has_lease or event.erased_at is not None:
            return
        facts = {"id": job.id, "feedback_id": event.id, "handled": handled, "tries": job.tries}
        content = {**job.payload, "detail": detail, **(_move(log, event) if handled else {})}
        log.append(RESULT, about=event.id, facts=facts, content=content)


def _move(log: Log, event: Event) -> dict[str, str]:
    """The handler has done its work either way, so the policy's objection is only recorded."""
    try:
        advance_as_far_as(log, event, FeedbackStatus.HANDLED)
    except IllegalMove as objection:
        return {"objection": objection.detail}
    return {}
