"""The handlers that routes can name: the desk's own, and the operator's."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from feedback.client.errors import IllegalMove, Misconfigured
from feedback.client.wire.events import FeedbackEvent, FeedbackStatus
from feedback.contracts import FeedbackHandler, FeedbackHandlerResult, HandlerContext
from feedback.domain.actors import Actor
from feedback.extensions import loading
from feedback.extensions.redaction import redact
from feedback.log.writing import writing
from feedback.records.actions import advance_as_far_as
from feedback.records.queries import find_event

#: This prefix and a handler's name make its lane. Each handler has its own lane, so a handler that
#: hangs takes no thread from another.
LANE_PREFIX = "handler-"
ROUTER_JOB = "router.route"
IS_ROUTING_JOB = Q(kind__startswith=LANE_PREFIX) | Q(kind=ROUTER_JOB)


@dataclass(frozen=True)
class RouteHandler:
    """A handler that routes can name, with what the routes page says about it."""

    handler: FeedbackHandler
    #: What the handler does, for the person who writes a route.
    summary: str
    #: What may follow the colon, such as `QUEUE`.
    argument: str = ""
    #: Takes a project's id and the argument, and raises `ValueError` if they could never work.
    check: Callable[[UUID, str | None], None] = lambda project_id, argument: None


class Sent(FeedbackHandlerResult):
    """The result of a channel's handler whose message has gone out."""


_built_in: dict[str, RouteHandler] = {}


def add_route_handler(name: str, handler: RouteHandler) -> None:
    if name in _built_in or name in settings.HANDLERS:
        raise Misconfigured(
            f"Two handlers are named {name!r}. "
            "Choose another name in FEEDBACK_HANDLERS or FEEDBACK_CHANNELS."
        )
    _built_in[name] = handler


def route_handlers() -> dict[str, RouteHandler]:
    return _built_in | {name: _load_handler(path) for name, path in settings.HANDLERS.items()}


def _load_handler(path: str) -> RouteHandler:
    handler = loading.load("HANDLERS", path, "handle")
    return RouteHandler(handler, (type(handler).__doc__ or "").strip().partition("\n")[0])


def check_handlers() -> None:
    for path in settings.HANDLERS.values():
        handle = _load_handler(path).handler.handle
        loading.check_call("HANDLERS", path, handle, "feedback", "context")


def parse_handler(named: str) -> tuple[str, str | None]:
    """`review:refunds` is the handler `review`, with the argument `refunds`."""
    name, _, argument = named.partition(":")
    return name.strip(), argument.strip() or None


def job_kind(name: str) -> str:
    return f"{LANE_PREFIX}{name}.run"


def event_url(feedback_id: UUID, project: str) -> str:
    """An event's page, for a link from outside the console."""
    return f"{settings.PUBLIC_URL}/feedback/{feedback_id}/?project={project}"


class Resolve:
    """The built-in handler `resolve`."""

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


RESOLVE = RouteHandler(
    Resolve(), "Resolves the event, with these words as its resolution.", "WORDS"
)
