"""CrewAI stores one pause a flow, so parallel branches must agree on the one that is filed."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from crewai.flow import Flow, PendingFeedbackContext

logger = logging.getLogger(__name__)


@dataclass
class _Run:
    asking: threading.Lock = field(default_factory=threading.Lock)
    question: PendingFeedbackContext | None = None


class _Borrowed(PendingFeedbackContext):  # type: ignore[misc]
    """Another branch's question. CrewAI would rename it after the method that raises it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "method_name" or name not in vars(self):
            super().__setattr__(name, value)


def only_question(
    flow: Flow, context: PendingFeedbackContext, file: Callable[[], None]
) -> PendingFeedbackContext:
    """What to pause with: this question, once filed, unless another branch has asked first."""
    key = context.execution_uuid, len(flow.human_feedback_history)
    run: _Run = vars(flow).setdefault("_desk_runs", {}).setdefault(key, _Run())
    with run.asking:
        if run.question is None:
            file()
            run.question = context
            return context
    logger.warning(
        "Flow %r is pausing at %s, so %s is not asked: CrewAI keeps one question a flow.",
        context.flow_id,
        run.question.method_name,
        context.method_name,
    )
    return _Borrowed(**vars(run.question))
