"""Sending any number of events through `POST /feedback/batch`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias
from uuid import UUID

import pydantic_core

from feedback.client.connection import Call, Transport, retry_pauses
from feedback.client.errors import DeskError, TooLarge, Unavailable, error_from_problem
from feedback.client.wire import limits
from feedback.client.wire.events import BatchReply

Body: TypeAlias = dict[str, Any]
ItemResult: TypeAlias = UUID | DeskError


def send_batches(
    transport: Transport, bodies: Sequence[Body], *, tries: int = 4
) -> list[ItemResult]:
    """Each body's id or error. A call that fails as a whole raises only if it is the first call."""
    outcomes: list[ItemResult] = []
    # Half of the limit leaves room for the HTTP library to write the JSON less compactly.
    for batch in batches_of(bodies, limits.MAX_BATCH_BYTES // 2):
        try:
            outcomes += _send_halving(transport, batch, tries)
        except DeskError as error:
            if not outcomes:
                raise
            return outcomes + [error] * (len(bodies) - len(outcomes))
    return outcomes


def batches_of(bodies: Iterable[Body], room: int) -> Iterator[list[Body]]:
    """Batches of at most `room` bytes, unless one body alone is larger."""
    batch: list[Body] = []
    taken = 0
    for body in bodies:
        size = len(pydantic_core.to_json(body))
        if batch and (len(batch) == limits.MAX_BATCH_ITEMS or taken + size > room):
            yield batch
            batch, taken = [], 0
        batch.append(body)
        taken += size
    if batch:
        yield batch


def _send_halving(transport: Transport, batch: list[Body], tries: int) -> list[ItemResult]:
    """Split a batch that is refused as too large, as it may hold too many values."""
    try:
        return _send(transport, batch, tries)
    except TooLarge as error:
        if len(batch) == 1:
            return [error]
    half = len(batch) // 2
    return _send_halving(transport, batch[:half], tries) + _send_halving(
        transport, batch[half:], tries
    )


def _send(transport: Transport, batch: list[Body], tries: int) -> list[ItemResult]:
    """Send again if the desk stored only part of the batch. Idempotency keys make that safe."""
    call = Call("POST", "/feedback/batch", _outcomes, {"items": batch}, tries=tries)
    outcomes = transport.send(call)
    for pause in retry_pauses(tries - 1):
        if not any(isinstance(outcome, Unavailable) for outcome in outcomes):
            break
        time.sleep(pause)
        try:
            outcomes = transport.send(call)
        except Unavailable:
            break
    return outcomes


def _outcomes(data: Any) -> list[ItemResult]:
    return [
        item.feedback_id or _error(item.error or {}) for item in BatchReply.from_reply(data).items
    ]


def _error(problem: dict[str, Any]) -> DeskError:
    return error_from_problem(problem.get("status", DeskError.status), problem)
