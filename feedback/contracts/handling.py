"""Choosing an event's handlers, and running them."""

from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol
from uuid import UUID

from feedback.client.wire.events import FeedbackEvent


@dataclass(frozen=True)
class FeedbackHandlerResult:
    #: True moves the event to handled.
    handled: bool
    #: Text or any JSON. It is redacted, and kept in the log.
    detail: Any = None


@dataclass(frozen=True, kw_only=True)
class HandlerContext:
    #: The same on every try of this handler on this event. Use it as an idempotency key.
    id: UUID
    project: str
    project_id: UUID
    #: The handler's name, and what the route gave after a colon: `review` and `refunds`.
    handler: str
    argument: str | None = None
    #: Counts from 1, and starts again after Retry.
    attempt: int = 1
    #: The routes that named the handler. None did if a router chose it by itself.
    routes: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()


class FeedbackHandler(Protocol):
    """Named in `FEEDBACK_HANDLERS`. Runs in a worker, at least once, and on several threads."""

    def handle(
        self, feedback: FeedbackEvent, context: HandlerContext
    ) -> FeedbackHandlerResult | Awaitable[FeedbackHandlerResult]:
        """Any error is tried again, except `GiveUp`."""


@dataclass(frozen=True, kw_only=True)
class RoutingContext:
    project: str
    priority: str
    topics: tuple[str, ...]
    #: The handlers that the project's routes would choose.
    suggested: tuple[str, ...]


class Router(Protocol):
    """Named by `FEEDBACK_ROUTER`. Has the last word on each new event's handlers, in a worker."""

    def route(
        self, feedback: FeedbackEvent, context: RoutingContext
    ) -> Iterable[str] | Awaitable[Iterable[str]]:
        """Handlers, as a route names them: `resolve`, or `review:refunds`."""
