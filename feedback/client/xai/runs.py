"""What this process knows of one run, and packing its unsent records for each desk."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from feedback.client.documents import plain_text, to_json
from feedback.client.masks import mask_credentials
from feedback.client.threads import ThreadDesk
from feedback.client.wire.events import FeedbackProvenanceReference
from feedback.client.wire.provenance import MAX_RUN_RECORDS, REASON_KINDS, RecordKind
from feedback.client.xai.redaction import Body, trimmed_records

#: The lists of an execution, whose items travel as records of their own. A run that has too many
#: loses them from the end of this table.
_LISTS = {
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
    RecordKind.EXECUTION: dict.fromkeys(_LISTS.values(), True),
    # The request holds the question and its answer. A copy here would bring back their secrets.
    RecordKind.INTERACTION: _COMMON | {"metadata": {"value"}},
    # `before` repeats the whole conversation at each step.
    RecordKind.STATE: _COMMON | {"changes": {"__all__": {"before", "schema_version"}}},
}
#: The library's own ids, times and statuses. They hold no text, so they skip masking, which is the
#: main cost.
_TYPED = ("id", "timestamp", "started_at", "ended_at", "status", "attempt", "capture_mode")
_IDS = {"application_id", "tenant_id", "graph_id", "run_id", "thread_id"}


_MOST_EVIDENCE_IDS = 100
_SUMMARY_LENGTH = 500


@dataclass(frozen=True)
class RunUpdate:
    execution: Any
    records: list[tuple[RecordKind, Any]]

    def packed(self) -> list[Body]:
        """The records for the wire. This runs on the sender's thread, and not the agent's."""
        records = [(RecordKind.EXECUTION, self.execution), *self.records]
        bodies = [_body(kind, record) for kind, record in records]
        heads = [{name: body.pop(name) for name in _TYPED if name in body} for body in bodies]
        # The ids are not masked, since the desk finds the run and its thread by them.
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


class _Gap(BaseModel):
    id: str
    timestamp: datetime
    error_type: str


@dataclass
class _Sent:
    """How far each of a run's lists has gone to one desk."""

    counts: defaultdict[RecordKind, int]
    steps: int = 0
    reasons: int = 0


class RecordedRun:
    """One run. `execution` is the library's own object, which changes while the run lasts."""

    def __init__(self, execution: Any) -> None:
        self.execution = execution
        self._own: defaultdict[RecordKind, list[Any]] = defaultdict(list)
        self._task_of: dict[Any, str] = {}
        self._sent: dict[ThreadDesk, _Sent] = {}

    @property
    def is_over(self) -> bool:
        return self.execution.ended_at is not None

    @property
    def desks(self) -> list[ThreadDesk]:
        return list(self._sent)

    def add(self, kind: RecordKind, record: Any, task: str = "") -> None:
        self._own[kind].append(record)
        self._task_of[record.id] = task

    def add_gap(self, error: Exception) -> None:
        gap = _Gap(id=str(uuid4()), timestamp=datetime.now(UTC), error_type=type(error).__name__)
        self.add(RecordKind.GAP, gap)

    def send_to(self, desk: ThreadDesk) -> None:
        self._sent.setdefault(desk, _Sent(defaultdict(int)))

    def update_for(self, desk: ThreadDesk) -> RunUpdate:
        """The execution as it is now, and the records that are new to this desk."""
        return RunUpdate(self.execution.model_copy(), list(self._unsent(self._sent[desk])))

    def _unsent(self, sent: _Sent) -> Iterator[tuple[RecordKind, Any]]:
        lists = self._own | {kind: getattr(self.execution, name) for kind, name in _LISTS.items()}
        for kind, records in lists.items():
            unsent = records[sent.counts[kind] :]
            sent.counts[kind] += len(unsent)
            counter = "reasons" if kind in REASON_KINDS else "steps"
            # One more record is sent than the desk keeps, which tells the desk that the run was
            # cut.
            unsent = unsent[: MAX_RUN_RECORDS + 1 - getattr(sent, counter)]
            setattr(sent, counter, getattr(sent, counter) + len(unsent))
            yield from ((kind, record) for record in unsent)

    def reference(
        self, *, task_id: str | None = None, rivals: Collection[str] = ()
    ) -> FeedbackProvenanceReference:
        """`task_id` is the task that asks, and `rivals` are the tasks that paused beside it."""
        decision = self._last(self._own[RecordKind.DECISION], task_id, rivals)
        nodes = [n for n in self.execution.nodes if task_id is None or task_id in _task_of_node(n)]
        found = {
            "run_id": self.execution.context.run_id,
            "execution_id": self.execution.id,
            "node_execution_id": nodes[-1].id if nodes else None,
            "tool_execution_id": self.execution.tools[-1].id if self.execution.tools else None,
            "decision_id": decision and decision.id,
            "summary": decision and _summary(decision),
        }
        given: dict[str, Any] = {name: str(value) for name, value in found.items() if value}
        evidence = map(str, self._evidence_ids(decision, rivals)[-_MOST_EVIDENCE_IDS:])
        return FeedbackProvenanceReference(**given, evidence_ids=list(evidence))

    def _last(self, records: list[Any], task_id: str | None, rivals: Collection[str]) -> Any:
        """The task's last record, or else the last record that is not from a parallel branch."""
        own = [each for each in records if task_id and task_id in self._task_of[each.id]]
        return next(reversed(own or self._outside(records, rivals)), None)

    def _outside(self, records: list[Any], tasks: Collection[str]) -> list[Any]:
        return [r for r in records if not any(task in self._task_of[r.id] for task in tasks)]

    def _evidence_ids(self, decision: Any, rivals: Collection[str]) -> list[Any]:
        citing = (decision, *decision.factors) if decision else ()
        cited = dict.fromkeys(each for part in citing for each in part.evidence_ids)
        return [*cited] or [e.id for e in self._outside(self._own[RecordKind.EVIDENCE], rivals)]


def _task_of_node(node: Any) -> str:
    return str(node.metadata.get("langgraph_checkpoint_ns", ""))


def _summary(decision: Any) -> str:
    return plain_text(mask_credentials(decision.selected_action), longest=_SUMMARY_LENGTH)
