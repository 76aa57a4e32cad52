"""The private names of CrewAI that the client depends on."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from crewai.flow import Flow, HumanFeedbackResult

from feedback.client.errors import Misconfigured

Wrapper = TypeVar("Wrapper")

#: The only method through which both a resumed flow and a waiting flow pass their feedback.
FINALIZE_FEEDBACK = "_finalize_human_feedback"
#: Called with each `InterceptionPoint` of a run, such as its start and its output.
INTERCEPT = "_dispatch_interception"

_wrapping = threading.Lock()


def wrapped(flow: Flow, method: str, wrapper: Callable[[Any], Wrapper]) -> Wrapper:
    """Replace a method by `wrapper(method)`, once, and on this one instance of the flow."""
    with _wrapping:
        if method not in vars(flow):
            setattr(flow, method, wrapper(_private(flow, method)))
        installed: Wrapper = vars(flow)[method]
        return installed


def with_fixed_outcome(arguments: dict[str, Any], outcome: str | None) -> dict[str, Any]:
    """Arguments of `FINALIZE_FEEDBACK` with which CrewAI takes this outcome and asks no model."""
    return arguments | {"raw_feedback": "", "default_outcome": outcome}


def finished_methods(flow: Flow) -> list[tuple[str, Any]]:
    """Each method that has finished, in order, with its output or its reviewer's outcome."""
    entries = list(_private(flow, "_method_outputs"))
    return [(entry["method"], _result_in(entry)) for entry in entries]


def _result_in(entry: dict[str, Any]) -> Any:
    review = entry.get("human_feedback")
    return review.outcome if isinstance(review, HumanFeedbackResult) else entry["output"]


def _private(flow: Flow, name: str) -> Any:
    try:
        return getattr(flow, name)
    except AttributeError:
        raise Misconfigured(f"DeskProvider needs `Flow.{name}`, which this CrewAI lacks.") from None
