"""What runs did, step by step, as a page shows it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from feedback.client.wire.provenance import RecordKind
from feedback.provenance.models import Record, Run
from feedback.provenance.reading import Fields

_MOST_STEPS = 100


class Mark(NamedTuple):
    label: str
    tone: str
    icon: str


_DONE, _FAILED = Mark("Finished", "good", "check"), Mark("Failed", "bad", "cross")
_MARKS = {
    "completed": _DONE,
    "succeeded": _DONE,
    "failed": _FAILED,
    "timed_out": Mark("Timed out", "bad", "clock"),
    "interrupted": Mark("Paused", "open", "clock"),
    "cancelled": Mark("Cancelled", "quiet", "slash"),
    "running": Mark("Not finished", "quiet", "open"),
}
_UNKNOWN = Mark("Unknown", "quiet", "open")
_NOTE = Mark("", "quiet", "tick")


@dataclass(frozen=True)
class Step:
    kind: str
    name: str
    at: datetime
    mark: Mark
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
class Leg:
    """One run in a timeline."""

    run: Run
    steps: list[Step]
    #: Earlier steps, which are stored but not listed.
    left_out: int
    has_gaps: bool

    @property
    def mark(self) -> Mark:
        return _MARKS.get(self.run.status, _UNKNOWN)


def leg_of(run: Run) -> Leg:
    shown = run.records.filter(kind__in=[*_READERS, RecordKind.GAP])
    latest = list(shown.order_by("-occurred_at", "-id")[:_MOST_STEPS])
    steps = (_READERS[r.kind](r, Fields(r.body)) for r in latest[::-1] if r.kind in _READERS)
    return Leg(
        run=run,
        steps=sorted(filter(None, steps), key=lambda step: step.at),
        left_out=shown.count() - _MOST_STEPS if len(latest) == _MOST_STEPS else 0,
        has_gaps=any(record.kind == RecordKind.GAP for record in latest),
    )


def _node(record: Record, body: Fields) -> Step:
    started, ended = body.moment("started_at"), body.moment("ended_at")
    attempt = body.number("attempt") or 1
    details = (f"try {attempt:g}" if attempt > 1 else "", body.part("metadata").text("error_type"))
    return Step(
        kind="node",
        name=" / ".join(filter(None, (body.text("parent_node_id"), body.text("node_id")))),
        at=started or record.occurred_at,
        mark=_MARKS.get(body.text("status"), _UNKNOWN),
        seconds=(ended - started).total_seconds() if started and ended else None,
        detail=", ".join(filter(None, details)),
    )


def _tool(record: Record, body: Fields) -> Step:
    status, error = body.text("status"), body.part("metadata").text("error_type")
    if error == "GraphInterrupt":  # The library files a tool that asks under `cancelled`.
        status, error = "interrupted", ""
    at, seconds = _span(record, body.number("latency_ms"))
    return Step("tool", body.text("tool_name"), at, _MARKS.get(status, _UNKNOWN), seconds, error)


def _retrieval(record: Record, body: Fields) -> Step:
    metadata, count = body.part("metadata"), len(body.parts("documents"))
    at, seconds = _span(record, metadata.number("latency_ms"))
    error, found = metadata.text("error_type"), f"{count} document{'s' * (count != 1)}"
    mark = _FAILED if error else _DONE
    return Step("retriever", body.text("retriever_id"), at, mark, seconds, error or found)


def _decision(record: Record, body: Fields) -> Step:
    return Step("decision", body.text("selected_action"), record.occurred_at, _NOTE)


def _exception(record: Record, body: Fields) -> Step:
    name, said = body.text("exception_type"), body.text("message")
    return Step("error", name, record.occurred_at, _FAILED, detail=said)


def _interaction(record: Record, body: Fields) -> Step | None:
    """Pauses and resumes show in the runs themselves."""
    if (kind := body.text("interaction_type")) in {"interrupt", "resume"}:
        return None
    return Step("person", kind, record.occurred_at, _NOTE, detail=body.text("actor_reference"))


def _span(record: Record, milliseconds: float | None) -> tuple[datetime, float | None]:
    """A call is recorded when it ends."""
    if milliseconds is not None:
        with suppress(OverflowError):
            return record.occurred_at - timedelta(milliseconds=milliseconds), milliseconds / 1000
    return record.occurred_at, None


_READERS: dict[str, Callable[[Record, Fields], Step | None]] = {
    RecordKind.NODE.value: _node,
    RecordKind.TOOL.value: _tool,
    RecordKind.RETRIEVAL.value: _retrieval,
    RecordKind.DECISION.value: _decision,
    RecordKind.EXCEPTION.value: _exception,
    RecordKind.INTERACTION.value: _interaction,
}
