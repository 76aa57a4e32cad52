"""What stands between a caller and the record."""

from collections.abc import Callable, Set
from typing import Any, Protocol

from feedback.client.wire.events import FeedbackEvent, FeedbackStatus, FeedbackSubmission
from feedback.contracts.handling import FeedbackHandlerResult, HandlerContext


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
