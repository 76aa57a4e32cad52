"""Classifying a failure, and queuing it once as an event with its credentials masked.

Exceptions are recognised by the names of their classes, so that no library has to be imported.
"""

import logging
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from feedback.client.batches import send_batches
from feedback.client.connection import Connection
from feedback.client.contexts import as_ids
from feedback.client.documents import plain_text, to_json
from feedback.client.errors import Misconfigured
from feedback.client.manager import AnyManager, sync_side
from feedback.client.masks import mask_credentials
from feedback.client.spool.folders import EVENTS
from feedback.client.spool.sender import sender_for
from feedback.client.threads import HttpThreads
from feedback.client.wire.events import FeedbackCategory

logger = logging.getLogger(__name__)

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

_LONGEST_TEXT = {"error": 2000, "partial_text": 20_000}
# Text is masked before it is cut, or half a credential would pass unrecognised.
_MASKED_BEYOND_THE_CUT = 10_000
#: An attribute that is set on an exception. It holds when each desk was told of the exception.
_REPORTED_AT = "_feedback_desk_reported_at"


@dataclass(frozen=True)
class FailureSite:
    """What was being done, and where."""

    source: str
    target_type: str
    target_id: str
    operation: str
    context: Mapping[str, Any]
    #: A tool's arguments. They are not sent, but a credential among them is masked in the error's
    #: text.
    arguments: Any = None
    details: Mapping[str, str] = field(default_factory=dict)
    subject_id: str | None = None


class Reporter:
    def __init__(self, manager: AnyManager | None) -> None:
        self._manager = sync_side(manager)

    def send_leftovers(self) -> None:
        """Start on what earlier processes spooled.

        With no settings yet, the first event does this.
        """
        with suppress(Misconfigured):
            if isinstance(transport := self._manager._transport(), Connection):
                sender_for(HttpThreads(transport))

    def has_reported(self, error: BaseException, *, since: int) -> bool:
        """Whether the error or a cause was reported after `since`.

        Errors can be raised again later.
        """
        desk = id(self._manager._transport())
        marks = (vars(each).get(_REPORTED_AT, {}) for each in lineage(error))
        return any(mark.get(desk, -1) >= since for mark in marks)

    def mark(self, error: BaseException) -> None:
        vars(error).setdefault(_REPORTED_AT, {})[id(self._manager._transport())] = (
            time.monotonic_ns()
        )

    def report(self, place: FailureSite, category: str, error_type: str, message: str) -> None:
        texts = {"error": message or error_type, **place.details}
        payload = _masked(texts, place.arguments)
        body = {
            "source": place.source,
            "category": category,
            "target": as_ids({"type": place.target_type, "id": place.target_id}),
            "payload": payload | {"error_type": error_type, "operation": place.operation},
            "execution_context": place.context,
            "occurred_at": datetime.now(UTC),
            "idempotency_key": uuid.uuid4(),
            **as_ids({"subject_id": place.subject_id}),
        }
        event = mask_credentials(to_json(self._manager._with_provenance(body)))
        if isinstance(transport := self._manager._transport(), Connection):
            sender_for(HttpThreads(transport)).add(EVENTS, lambda: [event])
        else:  # A desk within this process, such as a `FakeDesk`, has the event at once.
            send_batches(transport, [event])


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _masked(texts: Mapping[str, str], arguments: Any) -> dict[str, str]:
    heads = {k: text[: _LONGEST_TEXT[k] + _MASKED_BEYOND_THE_CUT] for k, text in texts.items()}
    known = None
    with suppress(Exception):
        known = to_json(arguments)
    masked, _ = mask_credentials([to_json(heads), known])
    return {name: plain_text(text, longest=_LONGEST_TEXT[name]) for name, text in masked.items()}


@contextmanager
def never_raising() -> Iterator[None]:
    """Log an error instead of raising it. Foreign messages are left out, as they may quote data."""
    try:
        yield
    except Misconfigured as error:
        logger.warning("A failure was not recorded: %s", error)
    except Exception as error:
        logger.warning("A failure was not recorded, because of a %s.", type(error).__name__)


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
    """The error and its causes. `incidental` adds those that were being handled at the time."""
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
