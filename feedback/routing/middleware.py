"""Middleware that ships with the desk. List any of it in `FEEDBACK_MIDDLEWARE`."""

import logging
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial

from feedback.client.wire.events import FeedbackEvent, FeedbackSubmission
from feedback.contracts import FeedbackHandlerResult, HandlerContext, NotYet, Refusal
from feedback.domain.actors import Actor
from feedback.routing.queries import slug_of

logger = logging.getLogger(__name__)

#: While a handler runs, its event's correlation id, for the handler's own logs and calls.
correlation_id: ContextVar[str | None] = ContextVar("correlation_id", default=None)

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")

type Capture = Callable[[FeedbackSubmission], None]
type Dispatch = Callable[[FeedbackEvent], FeedbackHandlerResult]


@contextmanager
def _timed(report: Callable[[str, float], None]) -> Iterator[None]:
    started, outcome = time.perf_counter(), "failed"
    try:
        yield
        outcome = "ok"
    except (Refusal, NotYet) as error:
        outcome = "refused" if isinstance(error, Refusal) else "put_off"
        raise
    finally:
        report(outcome, time.perf_counter() - started)


class Logging:
    """Logs a line for each capture and each try of a handler, with only the desk's own ids."""

    def capture(self, submission: FeedbackSubmission, actor: Actor, proceed: Capture) -> None:
        with self._line(f"capture project={slug_of(actor.project_id)} actor={actor.id}"):
            proceed(submission)

    def dispatch(
        self, feedback: FeedbackEvent, context: HandlerContext, proceed: Dispatch
    ) -> FeedbackHandlerResult:
        what = f"handler={context.handler} feedback={feedback.feedback_id} try={context.attempt}"
        with self._line(f"dispatch project={context.project} {what}"):
            return proceed(feedback)

    def _line(self, start: str) -> AbstractContextManager[None]:
        return _timed(partial(logger.info, "%s outcome=%s seconds=%.4f", start))


class Metrics:
    """Counts and times captures and handlers' tries, for this process's `/metrics`."""

    #: Calls and their seconds, by project, step and outcome.
    totals: defaultdict[tuple[str, str, str], tuple[int, float]] = defaultdict(lambda: (0, 0.0))
    _lock = threading.Lock()

    def capture(self, submission: FeedbackSubmission, actor: Actor, proceed: Capture) -> None:
        with _timed(partial(self._count, slug_of(actor.project_id), "capture")):
            proceed(submission)

    def dispatch(
        self, feedback: FeedbackEvent, context: HandlerContext, proceed: Dispatch
    ) -> FeedbackHandlerResult:
        with _timed(partial(self._count, context.project, f"handler-{context.handler}")):
            return proceed(feedback)

    def _count(self, project: str, step: str, outcome: str, seconds: float) -> None:
        with self._lock:
            calls, so_far = self.totals[project, step, outcome]
            self.totals[project, step, outcome] = calls + 1, so_far + seconds


class CorrelationIds:
    """Ties an event to the trace in its `metadata.traceparent`, and a handler to its event."""

    def capture(self, submission: FeedbackSubmission, actor: Actor, proceed: Capture) -> None:
        trace = _TRACEPARENT.fullmatch(str(submission.metadata.get("traceparent")))
        if trace and submission.correlation_id is None:
            submission.correlation_id = trace[1]
        proceed(submission)

    def dispatch(
        self, feedback: FeedbackEvent, context: HandlerContext, proceed: Dispatch
    ) -> FeedbackHandlerResult:
        token = correlation_id.set(feedback.correlation_id)
        try:
            return proceed(feedback)
        finally:
            correlation_id.reset(token)
