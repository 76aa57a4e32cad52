"""From the library's objects to records for the wire. This runs off the agent's thread."""

from dataclasses import dataclass
from typing import Any

from feedback.client.documents import to_json
from feedback.client.masks import mask_credentials
from feedback.client.wire.provenance import RecordKind
from feedback.client.xai.trimming import Body, trimmed_records

#: The lists of an execution, whose items travel as records of their own. A run that has too many
#: loses them from the end of this table.
LISTS = {
    RecordKind.EXCEPTION: "exceptions",
    RecordKind.INTERACTION: "human_interactions",
    RecordKind.TOOL: "tools",
    RecordKind.NODE: "nodes",
    RecordKind.RETRIEVAL: "retrievals",
    RecordKind.CHECKPOINT: "checkpoints",
    RecordKind.MEMORY: "memory",
    RecordKind.STATE: "state_transitions",
}
_COMMON: dict[str, Any] = {"context": True, "schema_version": True}
_LEFT_OUT: dict[RecordKind, dict[str, Any]] = {
    RecordKind.EXECUTION: dict.fromkeys(LISTS.values(), True),
    # The request holds the question and its answer; here they would have their secrets back.
    RecordKind.INTERACTION: _COMMON | {"metadata": {"value"}},
    # `before` repeats the whole conversation at each step.
    RecordKind.STATE: _COMMON | {"changes": {"__all__": {"before", "schema_version"}}},
}
#: The library's own ids, times and statuses. They hold no text, and masking is most of our cost.
_TYPED = ("id", "timestamp", "started_at", "ended_at", "status", "attempt", "capture_mode")
_IDS = {"application_id", "tenant_id", "graph_id", "run_id", "thread_id"}


@dataclass(frozen=True)
class Parcel:
    execution: Any
    records: list[tuple[RecordKind, Any]]

    def packed(self) -> list[Body]:
        records = [(RecordKind.EXECUTION, self.execution), *self.records]
        bodies = [_body(kind, record) for kind, record in records]
        heads = [{name: body.pop(name) for name in _TYPED if name in body} for body in bodies]
        # Unmasked, since it is how the desk finds the run and its thread.
        ids = self.execution.context.model_dump(mode="json", include=_IDS)
        parts = zip(records, heads, trimmed_records(bodies, mask_credentials), strict=True)
        return [
            {"kind": str(kind), "body": head | body | {"context": body.get("context", {}) | ids}}
            for (kind, _), head, body in parts
        ]


def _body(kind: RecordKind, record: Any) -> Body:
    left_out = _LEFT_OUT.get(kind, _COMMON)
    try:
        body: Body = record.model_dump(mode="json", exclude=left_out, exclude_none=True)
    except ValueError:  # Half of a surrogate pair.
        body = to_json(record.model_dump(exclude=left_out, exclude_none=True))
    return body
