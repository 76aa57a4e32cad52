"""Deciding which of the errors that pass through a run's callbacks are events.

One failure shows up many times: in each run that it passes through, in each retry, and as a
cancellation of whatever ran beside it. A timeout shows up first as a cancellation further in.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from feedback.client.contexts import SUBJECT_MARK, as_ids
from feedback.client.langchain.causes import category_of, is_control_flow, lineage
from feedback.client.langchain.reporting import Place, Reporter, message_of
from feedback.client.langchain.runs import Run
from feedback.client.wire.events import FeedbackCategory as Category


class Failures:
    def __init__(
        self, reporter: Reporter, context: Mapping[str, Any], subject_id: str | None
    ) -> None:
        self._reporter, self._context, self._subject_id = reporter, context, subject_id

    def raised(self, run: Run, error: BaseException) -> None:
        category = category_of(error)
        if is_control_flow(error) or self._reporter.has_reported(error, since=run.started_at):
            run.is_accounted_for = True
        elif category is Category.CANCELLATION:
            self._cancelled(run, error)
        else:
            run.is_accounted_for = True
            self._record(_innermost(run, error, category), category, error)

    def survived(self, run: Run) -> None:
        """A run has ended well although something within it was cancelled."""
        if run.cancelled is not None:
            inner, error = run.cancelled
            self._record(inner, Category.CANCELLATION, error)

    def returned_error(self, run: Run, message: str) -> None:
        """A tool has turned its own error into a reply to the model."""
        if not run.has_failure_within and self._is_first(run, "ToolError"):
            self._reporter.report(self._place_of(run), Category.FAILURE, "ToolError", message)

    def _cancelled(self, run: Run, error: BaseException) -> None:
        """Left to the enclosing run, whose own ending tells why."""
        if run.cancelled is None and isinstance(error, GeneratorExit) and run.kind != "model":
            return  # Its caller has read all that it wanted.
        run.cancelled = run.cancelled or (run, error)
        for outer in run.ancestors():
            if outer.is_accounted_for:
                return
            if outer.is_open:
                outer.cancelled = outer.cancelled or run.cancelled
                return
        for each in (run, *run.ancestors()):
            each.is_accounted_for = True
        self.survived(run)

    def _record(self, run: Run, category: Category, error: BaseException) -> None:
        self._reporter.mark(error)
        error_type = type(error).__name__
        if self._is_first(run, error_type):
            node = vars(error).get("node") if error_type == "NodeTimeoutError" else None
            place = self._place_of(run, node=node)
            self._reporter.report(place, category, error_type, message_of(error))

    def _place_of(self, run: Run, *, node: str | None = None) -> Place:
        named = as_ids({"subject_id": self._subject_id})
        named |= as_ids({"subject_id": run.metadata.get(SUBJECT_MARK)})
        return replace(run.place(self._context, node=node), subject_id=named.get("subject_id"))

    def _is_first(self, run: Run, error_type: str) -> bool:
        for outer in run.ancestors():
            outer.has_failure_within = True
        # One step, as tools fail on several threads at once.
        return run.attempts.setdefault(run.attempt(error_type), run.id) == run.id


def _innermost(run: Run, error: BaseException, category: Category) -> Run:
    """A timeout belongs to what it cut short."""
    if run.cancelled is None or category is not Category.TIMEOUT:
        return run
    inner, _ = run.cancelled
    by_cancelling = any(category_of(each) is Category.CANCELLATION for each in lineage(error))
    return inner if by_cancelling else run
