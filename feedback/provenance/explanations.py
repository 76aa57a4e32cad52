"""Stored records as a page shows them: an agent's decision, its evidence, and a run's steps."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from feedback.client.documents import compact
from feedback.client.wire.provenance import RecordKind
from feedback.client.wire.requests import Link
from feedback.provenance.models import Record, Run

_LARGEST_NUMBER = 1e15


_MOST_STEPS = 100


class RecordBody:
    """A stored body. Any client may have written it, and redaction may have changed it.

    So a field that is missing, or has the wrong type, reads as empty.
    """

    def __init__(self, body: Any) -> None:
        self.raw: Mapping[str, Any] = body if isinstance(body, dict) else {}

    def text(self, name: str) -> str:
        value = self.raw.get(name)
        return value if isinstance(value, str) else "" if value is None else compact(value)

    def number(self, name: str) -> float | None:
        value = self.raw.get(name)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if abs(value) < _LARGEST_NUMBER else None

    def percent(self, name: str) -> int | None:
        share = self.number(name)
        return round(100 * share) if share is not None and 0 <= share <= 1 else None

    def moment(self, name: str) -> datetime | None:
        with suppress(ValueError, OverflowError):
            if (at := datetime.fromisoformat(self.text(name))).tzinfo:
                return at.astimezone(UTC)
        return None

    def part(self, name: str) -> "RecordBody":
        return RecordBody(self.raw.get(name))

    def parts(self, name: str) -> list["RecordBody"]:
        return [RecordBody(item) for item in self._items(name) if isinstance(item, dict)]

    def texts(self, name: str) -> list[str]:
        return [item for item in self._items(name) if isinstance(item, str)]

    def _items(self, name: str) -> list[Any]:
        items = self.raw.get(name)
        return items if isinstance(items, list) else []


@dataclass(frozen=True)
class Evidence:
    number: int
    kind: str
    summary: str
    source: str
    url: str
    confidence: int | None
    details: dict[str, Any]


@dataclass(frozen=True)
class Factor:
    name: str
    value: Any
    #: The weight that the agent declared. A negative weight speaks against the decision.
    weight: float | None
    #: The weight as a percentage of the heaviest factor's.
    bar: int
    evidence: list[int]

    @property
    def is_against(self) -> bool:
        return (self.weight or 0) < 0

    @property
    def signed_weight(self) -> str:
        return f"{self.weight or 0:+.3g}".replace("-", "\N{MINUS SIGN}")


@dataclass(frozen=True)
class AgentDecision:
    action: str
    alternatives: list[str]
    confidence: int | None
    policies: list[str]
    factors: list[Factor]

    @property
    def has_weights(self) -> bool:
        return any(factor.weight is not None for factor in self.factors)


def cited_by(decision: Record) -> list[str]:
    """The ids of a decision's evidence, in the order in which the page names them."""
    body = RecordBody(decision.body)
    citing = (*_heaviest_first(body), body)
    return list(dict.fromkeys(each for part in citing for each in part.texts("evidence_ids")))


def decision_from(record: Record, evidence: Sequence[Record]) -> AgentDecision:
    body, numbers = RecordBody(record.body), {e.record_id: n for n, e in enumerate(evidence, 1)}
    factors, action = _heaviest_first(body), body.text("selected_action")
    heaviest = max(map(_absolute_weight, factors), default=0) or 1
    return AgentDecision(
        action=action,
        alternatives=[each for each in body.texts("candidate_actions") if each != action],
        confidence=body.percent("confidence"),
        policies=body.texts("policy_references"),
        factors=[
            Factor(
                name=factor.text("name"),
                value=factor.raw.get("value"),
                weight=factor.number("weight"),
                bar=round(100 * _absolute_weight(factor) / heaviest),
                evidence=sorted({numbers[i] for i in factor.texts("evidence_ids") if i in numbers}),
            )
            for factor in factors
        ],
    )


def evidence_from(number: int, record: Record) -> Evidence:
    body = RecordBody(record.body)
    source, reference = body.part("source"), body.text("content_reference")
    url = _web_address(source.text("uri")) or _web_address(reference)
    names = (source.text("source_id"), source.text("uri"), reference)
    return Evidence(
        number=number,
        kind=body.text("evidence_type").replace("_", " "),
        summary=body.text("summary"),
        source=" · ".join(dict.fromkeys(name for name in names if name and name != url)),
        url=url,
        confidence=body.percent("confidence"),
        details=dict(body.part("metadata").raw),
    )


def _heaviest_first(decision: RecordBody) -> list[RecordBody]:
    return sorted(decision.parts("factors"), key=_absolute_weight, reverse=True)


def _absolute_weight(factor: RecordBody) -> float:
    return abs(factor.number("weight") or 0)


def _web_address(text: str) -> str:
    with suppress(ValueError):
        return Link(url=text).url
    return ""


class StatusMark(NamedTuple):
    label: str
    tone: str
    icon: str


_DONE, _FAILED = StatusMark("Finished", "good", "check"), StatusMark("Failed", "bad", "cross")
_MARKS = {
    "completed": _DONE,
    "succeeded": _DONE,
    "failed": _FAILED,
    "timed_out": StatusMark("Timed out", "bad", "clock"),
    "interrupted": StatusMark("Paused", "open", "clock"),
    "cancelled": StatusMark("Cancelled", "quiet", "slash"),
    "running": StatusMark("Not finished", "quiet", "open"),
}
_UNKNOWN = StatusMark("Unknown", "quiet", "open")
_NOTE = StatusMark("", "quiet", "tick")


@dataclass(frozen=True)
class TimelineStep:
    kind: str
    name: str
    at: datetime
    mark: StatusMark
    seconds: float | None = None
    detail: str = ""

    @property
    def took(self) -> str:
        if self.seconds is None or self.seconds < 0:
            return ""
        if self.seconds < 1:
            return f"{max(round(1000 * self.seconds), 1)} ms"
        return f"{self.seconds:.1f} s" if self.seconds < 120 else f"{self.seconds / 60:.0f} min"

    @property
    def is_within_a_node(self) -> bool:
        return self.kind not in {"node", "error"}

    @property
    def is_remarkable(self) -> bool:
        return self.mark not in {_DONE, _NOTE}


@dataclass(frozen=True)
class TimelineRun:
    """One run in a timeline."""

    run: Run
    steps: list[TimelineStep]
    #: The number of earlier steps, which are stored but not listed.
    left_out: int
    has_gaps: bool

    @property
    def mark(self) -> StatusMark:
        return _MARKS.get(self.run.status, _UNKNOWN)


def timeline_run(run: Run) -> TimelineRun:
    shown = run.records.filter(kind__in=[*_STEP_READERS, RecordKind.GAP])
    latest = list(shown.order_by("-occurred_at", "-id")[:_MOST_STEPS])
    steps = (
        _STEP_READERS[r.kind](r, RecordBody(r.body))
        for r in latest[::-1]
        if r.kind in _STEP_READERS
    )
    return TimelineRun(
        run=run,
        steps=sorted(filter(None, steps), key=lambda step: step.at),
        left_out=shown.count() - _MOST_STEPS if len(latest) == _MOST_STEPS else 0,
        has_gaps=any(record.kind == RecordKind.GAP for record in latest),
    )


def _node_step(record: Record, body: RecordBody) -> TimelineStep:
    started, ended = body.moment("started_at"), body.moment("ended_at")
    attempt = body.number("attempt") or 1
    details = (f"try {attempt:g}" if attempt > 1 else "", body.part("metadata").text("error_type"))
    return TimelineStep(
        kind="node",
        name=" / ".join(filter(None, (body.text("parent_node_id"), body.text("node_id")))),
        at=started or record.occurred_at,
        mark=_MARKS.get(body.text("status"), _UNKNOWN),
        seconds=(ended - started).total_seconds() if started and ended else None,
        detail=", ".join(filter(None, details)),
    )


def _tool_step(record: Record, body: RecordBody) -> TimelineStep:
    status, error = body.text("status"), body.part("metadata").text("error_type")
    if error == "GraphInterrupt":  # langgraph-xai records a tool that pauses as `cancelled`.
        status, error = "interrupted", ""
    at, seconds = _span(record, body.number("latency_ms"))
    return TimelineStep(
        "tool", body.text("tool_name"), at, _MARKS.get(status, _UNKNOWN), seconds, error
    )


def _retrieval_step(record: Record, body: RecordBody) -> TimelineStep:
    metadata, count = body.part("metadata"), len(body.parts("documents"))
    at, seconds = _span(record, metadata.number("latency_ms"))
    error, found = metadata.text("error_type"), f"{count} document{'s' * (count != 1)}"
    mark = _FAILED if error else _DONE
    return TimelineStep("retriever", body.text("retriever_id"), at, mark, seconds, error or found)


def _decision_step(record: Record, body: RecordBody) -> TimelineStep:
    return TimelineStep("decision", body.text("selected_action"), record.occurred_at, _NOTE)


def _exception_step(record: Record, body: RecordBody) -> TimelineStep:
    name, message = body.text("exception_type"), body.text("message")
    return TimelineStep("error", name, record.occurred_at, _FAILED, detail=message)


def _interaction_step(record: Record, body: RecordBody) -> TimelineStep | None:
    """Leaves out pauses and resumes, which the timeline already shows as separate runs."""
    if (kind := body.text("interaction_type")) in {"interrupt", "resume"}:
        return None
    return TimelineStep(
        "person", kind, record.occurred_at, _NOTE, detail=body.text("actor_reference")
    )


def _span(record: Record, milliseconds: float | None) -> tuple[datetime, float | None]:
    """Returns a call's start and its length in seconds. The record has the time of its end."""
    if milliseconds is not None:
        with suppress(OverflowError):
            return record.occurred_at - timedelta(milliseconds=milliseconds), milliseconds / 1000
    return record.occurred_at, None


_STEP_READERS: dict[str, Callable[[Record, RecordBody], TimelineStep | None]] = {
    RecordKind.NODE.value: _node_step,
    RecordKind.TOOL.value: _tool_step,
    RecordKind.RETRIEVAL.value: _retrieval_step,
    RecordKind.DECISION.value: _decision_step,
    RecordKind.EXCEPTION.value: _exception_step,
    RecordKind.INTERACTION.value: _interaction_step,
}
