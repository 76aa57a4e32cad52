import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from feedback.client.background import batcher
from feedback.client.connection import Line
from feedback.client.documents import to_json
from feedback.client.wire.events import FeedbackProvenanceReference

if TYPE_CHECKING:
    from feedback.client.xai import Recorder


class Calls:
    """What the parts of a manager share."""

    _line: Callable[[], Line]
    _recorder: "Recorder | None"

    def _line_to_read(self) -> Line:
        """A read sees the failures that this process has captured so far."""
        line = self._line()
        batcher.flush(line)
        return line

    def _provenance(self, execution_context: Any) -> FeedbackProvenanceReference | None:
        """Of the run that the context names if that was recorded, else of the current one."""
        if self._recorder is None:
            return None
        context = to_json(execution_context)
        run_id = context.get("run_id") if isinstance(context, dict) else None
        return (run_id and self._recorder.reference(str(run_id))) or self._recorder.reference()

    def _cited(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields, with a reference to what langgraph-xai knows, unless they bring their own."""
        reference = fields.get("provenance") or self._provenance(fields.get("execution_context"))
        return {**fields, "provenance": reference} if reference else dict(fields)


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that have a value, as JSON."""
    return {name: to_json(value) for name, value in fields.items() if value is not None}


def repeatable(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields as JSON, with an idempotency key so that a retry stores nothing twice."""
    return {"idempotency_key": str(uuid.uuid4())} | given(fields)
