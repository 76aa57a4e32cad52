"""What stands between a caller and the record."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from feedback.client.wire.events import FeedbackEvent, FeedbackStatus, FeedbackSubmission
from feedback.contracts.handling import FeedbackHandlerResult, HandlerContext

if TYPE_CHECKING:
    from feedback.domain.actors import Actor


class RedactionPolicy(Protocol):
    """Named by `FEEDBACK_REDACTION_POLICY`. Runs before anything is stored."""

    def __call__(self, document: Any, /) -> Any:
        """A copy of a JSON document, of the same shape, with what must not be kept replaced.

        If this raises, the write is refused and nothing is stored.
        """


class LifecyclePolicy(Protocol):
    """Named by `FEEDBACK_LIFECYCLE_POLICY`. Asked about moves that the lifecycle itself allows."""

    def __call__(
        self, feedback: FeedbackEvent, status: FeedbackStatus, actor: "Actor", /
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
        actor: "Actor",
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
