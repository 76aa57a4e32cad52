"""From a failure to an event in the background queue, once, and with its credentials masked."""

import logging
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
from feedback.client.langchain.causes import lineage
from feedback.client.manager import AnyManager, sync_side
from feedback.client.masks import mask_credentials
from feedback.client.resuming import HttpThreads
from feedback.client.spool.folders import EVENTS
from feedback.client.spool.sender import sender_for

logger = logging.getLogger(__name__)

LONGEST_TEXT = {"error": 2000, "partial_text": 20_000}
# Text is masked before it is cut, or half a credential would pass unrecognised.
_MASKED_BEYOND_THE_CUT = 10_000
#: On an exception: when each desk was told of it.
_REPORTED_AT = "_feedback_desk_reported_at"


@dataclass(frozen=True)
class Place:
    """What was being done, and where."""

    source: str
    target_type: str
    target_id: str
    operation: str
    context: Mapping[str, Any]
    #: A tool's. They are not sent, but a credential among them is masked in the error's text.
    arguments: Any = None
    details: Mapping[str, str] = field(default_factory=dict)
    subject_id: str | None = None


class Reporter:
    def __init__(self, manager: AnyManager | None) -> None:
        self._manager = sync_side(manager)

    def take_up_backlog(self) -> None:
        """Settings may come later than the agent's import; the first event then does this."""
        with suppress(Misconfigured):
            if isinstance(line := self._manager._line(), Connection):
                sender_for(HttpThreads(line))

    def has_reported(self, error: BaseException, *, since: int) -> bool:
        """Whether it, or one behind it, is on record. An object can be raised again much later."""
        desk = id(self._manager._line())
        marks = (vars(each).get(_REPORTED_AT, {}) for each in lineage(error))
        return any(mark.get(desk, -1) >= since for mark in marks)

    def mark(self, error: BaseException) -> None:
        vars(error).setdefault(_REPORTED_AT, {})[id(self._manager._line())] = time.monotonic_ns()

    def report(self, place: Place, category: str, error_type: str, message: str) -> None:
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
        event = mask_credentials(to_json(self._manager._cited(body)))
        if isinstance(line := self._manager._line(), Connection):
            sender_for(HttpThreads(line)).add(EVENTS, lambda: [event])
        else:  # A desk within this process, such as a `FakeDesk`, has the event at once.
            send_batches(line, [event])


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _masked(texts: Mapping[str, str], arguments: Any) -> dict[str, str]:
    heads = {k: text[: LONGEST_TEXT[k] + _MASKED_BEYOND_THE_CUT] for k, text in texts.items()}
    known = None
    with suppress(Exception):
        known = to_json(arguments)
    masked, _ = mask_credentials([to_json(heads), known])
    return {name: plain_text(text, longest=LONGEST_TEXT[name]) for name, text in masked.items()}


@contextmanager
def never_raising() -> Iterator[None]:
    """Only our own messages are logged: another might quote the agent's data."""
    try:
        yield
    except Misconfigured as error:
        logger.warning("A failure was not recorded: %s", error)
    except Exception as error:
        logger.warning("A failure was not recorded, because of a %s.", type(error).__name__)
