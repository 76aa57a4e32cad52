"""What all of a manager's methods share."""

import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from feedback.client.connection import Transport
from feedback.client.documents import to_json
from feedback.client.spool import sender
from feedback.client.spool.folders import EVENTS
from feedback.client.threads import HttpThreads
from feedback.client.wire.events import FeedbackProvenanceReference

if TYPE_CHECKING:
    from feedback.client.xai.collector import Recorder

LookUp: TypeAlias = Callable[[str | None], FeedbackProvenanceReference | None]


class Calls:
    """The base of each group of a manager's methods."""

    _transport: Callable[[], Transport]
    _recorder: "Recorder | None"

    def _transport_for_reads(self) -> Transport:
        """Send the failures that this process has captured first, so that a read finds them."""
        transport = self._transport()
        sender.flush([HttpThreads(transport)], EVENTS)
        return transport

    def _reference(self, run_id: str | None) -> FeedbackProvenanceReference | None:
        """A reference to the given run if langgraph-xai recorded it, or else to the current run."""
        if self._recorder is None:
            return None
        return (self._recorder.reference(run_id) if run_id else None) or self._recorder.reference()

    def _with_provenance(
        self, fields: Mapping[str, Any], look_up: LookUp | None = None
    ) -> dict[str, Any]:
        """The fields with a reference to their run added, unless they already have `provenance`."""
        if self._recorder is None or fields.get("provenance"):
            return dict(fields)
        context = to_json(fields.get("execution_context"))
        run_id = context.get("run_id") if isinstance(context, dict) else None
        reference = (look_up or self._reference)(str(run_id) if run_id else None)
        return {**fields, "provenance": reference} if reference else dict(fields)


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that have a value, as JSON."""
    return {name: to_json(value) for name, value in fields.items() if value is not None}


def repeatable(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields as JSON, with an idempotency key so that a retry stores nothing twice."""
    return {"idempotency_key": str(uuid.uuid4())} | given(fields)
