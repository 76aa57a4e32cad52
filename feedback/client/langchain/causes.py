"""What an exception means. Classes are known by name, so that no library has to be imported."""

import re
from collections.abc import Iterator

from feedback.client.wire.events import FeedbackCategory

# LangGraph's interrupts, jumps and drains, and CrewAI's pause.
_CONTROL_FLOW = {"GraphBubbleUp", "HumanFeedbackPending"}
_CANCELLATIONS = {
    "CancelledError",
    "NodeCancelledError",
    "KeyboardInterrupt",
    "SystemExit",
    "GeneratorExit",
}
_TIMEOUT = re.compile("Timeout|TimedOut|DeadlineExceeded")
# urllib3 derives this from its connect timeout, and raises it for a refused connection.
_NO_TIMEOUT = "NewConnectionError"


def is_control_flow(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_control_flow, error.exceptions))
    return not _CONTROL_FLOW.isdisjoint(_class_names(error))


def category_of(error: BaseException) -> FeedbackCategory:
    if isinstance(error, BaseExceptionGroup):
        first, *others = set(map(category_of, error.exceptions))
        return FeedbackCategory.FAILURE if others else first
    if not _CANCELLATIONS.isdisjoint(_class_names(error)):
        return FeedbackCategory.CANCELLATION
    timed_out = any(map(_is_timeout, lineage(error, incidental=False)))
    return FeedbackCategory.TIMEOUT if timed_out else FeedbackCategory.FAILURE


def lineage(error: BaseException, *, incidental: bool = True) -> Iterator[BaseException]:
    """The error and those behind it. `incidental` ones were being handled when it was raised."""
    waiting: list[BaseException | None] = [error]
    seen = set()
    while waiting:
        each = waiting.pop()
        if each is None or id(each) in seen:
            continue
        seen.add(id(each))
        yield each
        waiting += [each.__cause__, each.__context__ if incidental else None]
        waiting += each.exceptions if isinstance(each, BaseExceptionGroup) else ()


def _is_timeout(error: BaseException) -> bool:
    names = _class_names(error)
    # urllib wraps a connect timeout in a URLError, with no cause.
    wrapped = isinstance(error, OSError) and isinstance(vars(error).get("reason"), TimeoutError)
    return wrapped or (_NO_TIMEOUT not in names and any(map(_TIMEOUT.search, names)))


def _class_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]
