"""The protocols that users implement, and their types. Importing them needs no Django."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from uuid import UUID

from feedback.client.wire.entries import LogEntry
from feedback.client.wire.events import FeedbackEvent, FeedbackStatus, FeedbackSubmission

__all__ = [
    "Actor",
    "Bus",
    "Channel",
    "FeedbackHandler",
    "FeedbackHandlerResult",
    "GiveUp",
    "HandlerContext",
    "LifecyclePolicy",
    "Middleware",
    "NotYet",
    "Notification",
    "ObservabilitySink",
    "Observation",
    "Projection",
    "RedactionPolicy",
    "Refusal",
    "Router",
    "RoutingContext",
    "TryLater",
]


class TryLater(Exception):
    """A failure that may pass. `seconds` is a `Retry-After`, if any."""

    def __init__(self, cause: str, *, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class GiveUp(Exception):
    """A failure that only a person can mend. Say the cause and the cure."""


class NotYet(Exception):
    """Raised by work that is pacing itself. It is not a failure, and does not use up a try."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class Refusal(GiveUp):
    """Raised by middleware, with its reason: the event is not stored, or the handler not run."""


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
    #: The routes that named the handler. Empty if a router chose the handler by itself.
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
    """Named by `FEEDBACK_ROUTER`. Runs in a worker, and chooses each new event's handlers."""

    def route(
        self, feedback: FeedbackEvent, context: RoutingContext
    ) -> Iterable[str] | Awaitable[Iterable[str]]:
        """Handlers, as a route names them: `resolve`, or `review:refunds`."""


class Actor(Protocol):
    """Who is making a change."""

    @property
    def id(self) -> str:
        """As in the log, such as `member:<id>`, `key:<id>` or `system`."""

    @property
    def via(self) -> str:
        """How the change came in, such as `api`, `console` or `slack`."""

    @property
    def email(self) -> str | None: ...

    @property
    def is_person(self) -> bool: ...

    @property
    def permissions(self) -> Set[str]: ...


class RedactionPolicy(Protocol):
    """Named by `FEEDBACK_REDACTION_POLICY`. Runs before anything is stored."""

    def __call__(self, document: Any, /) -> Any:
        """A copy of a JSON document, of the same shape, with what must not be kept replaced.

        If this raises, the write is refused and nothing is stored.
        """


class LifecyclePolicy(Protocol):
    """Named by `FEEDBACK_LIFECYCLE_POLICY`. Asked about moves that the lifecycle itself allows."""

    def __call__(
        self, feedback: FeedbackEvent, status: FeedbackStatus, actor: Actor, /
    ) -> str | None:
        """Why this actor may not move the event to this status, or None if they may.

        It runs under the project's lock, so it must be pure and quick. If it raises, the move is
        refused.
        """


class Middleware(Protocol):
    """Named in `FEEDBACK_MIDDLEWARE`, the outermost first. Either method may be left out."""

    def capture(
        self,
        submission: FeedbackSubmission,
        actor: Actor,
        proceed: Callable[[FeedbackSubmission], None],
    ) -> None:
        """Call `proceed` with the submission, enriched or not, or raise `Refusal`.

        Redaction comes last, so this sees the caller's secrets, and what it adds is redacted.
        """

    def dispatch(
        self,
        feedback: FeedbackEvent,
        context: HandlerContext,
        proceed: Callable[[FeedbackEvent], FeedbackHandlerResult],
    ) -> FeedbackHandlerResult:
        """Wraps each try of each handler. Return a result, usually that of `proceed`."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    #: `feedback.routed`, `feedback.failed`, or `feedback.` and a status.
    name: str
    project: str
    feedback_id: UUID
    occurred_at: datetime
    #: Names and statuses, and never a payload.
    attributes: Mapping[str, Any]


class ObservabilitySink(Protocol):
    """Named in `FEEDBACK_SINKS`. Called after each commit, on its own thread, at most once."""

    def observe(self, observation: Observation) -> Awaitable[None] | None:
        """An error is only logged."""


class Projection(Protocol):
    """Named in `FEEDBACK_PROJECTIONS`. Folds signals, in their JSON form, into a state per key."""

    name: str

    def accepts(self, signal: Mapping[str, Any]) -> bool: ...

    def key(self, signal: Mapping[str, Any]) -> str: ...

    def fold(self, state: Any | None, signal: Mapping[str, Any]) -> Any:
        """The key's next state, as JSON. `state` is None at first.

        It must be pure: a rebuild folds the same signals again, and has to end in the same state.
        """


class Bus(Protocol):
    """Named in `FEEDBACK_BUSES`. Gets each project's entries in order, at least once."""

    def publish(self, project: str, entry: LogEntry) -> Awaitable[None] | None:
        """Return only once the entry is handed over. Otherwise raise, and it is sent again."""


@dataclass(frozen=True, kw_only=True)
class Notification:
    #: The same on every try.
    id: UUID
    project: str
    #: One line in the desk's own words, so it is safe in a header.
    title: str
    #: An excerpt in users' words, to be shown as plain text.
    text: str
    #: The address of the page in the console.
    url: str
    #: What a route gave after the channel's name and a colon.
    to: str | None = None
    #: None in a test.
    entry: LogEntry | None = None


class Channel(Protocol):
    """Named in `FEEDBACK_CHANNELS`. Routes can name it, as they do a handler."""

    @property
    def label(self) -> str: ...

    @property
    def topics(self) -> Sequence[str]:
        """Topic patterns. The channel gets each matching entry of every project, with no route."""

    def send(self, notification: Notification) -> Awaitable[None] | None:
        """Raise `TryLater` or `GiveUp` if it was not sent, with the cause and the cure."""
