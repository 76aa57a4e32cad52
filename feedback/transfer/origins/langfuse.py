"""Langfuse's scores, with their ids in columns or, in newer exports, in a `subject`."""

from collections.abc import Set
from typing import Any

from feedback.client.errors import Invalid
from feedback.transfer.origins.drafts import (
    IMPORTED,
    Draft,
    filled,
    first_target,
    keyword,
    scored,
    without_gaps,
)
from feedback.transfer.reading.fields import Fields

NAME, TITLE = "langfuse", "Langfuse scores"

_SOURCES = {"annotation": "human", "api": "application", "eval": "evaluator"}
_TYPES = ("numeric", "boolean", "categorical", "text", "correction")
_SUBJECTS = {"traceid", "observationid", "sessionid", "subject", "subjectkind", "datatype"}


def knows(columns: Set[str]) -> bool:
    has_value = not columns.isdisjoint({"value", "stringvalue"})
    return "name" in columns and has_value and not columns.isdisjoint(_SUBJECTS)


def read(row: Fields) -> Draft:
    ids = _ids(row)
    trace, thread = ids["trace"], ids["session"]
    target = first_target(
        observation=ids["observation"], run=trace, thread=thread, experiment=ids["experiment"]
    )
    if target is None:
        raise Invalid.field("traceId", "is required, or a sessionId or a subject")
    if (name := row.identifier("name")) is None:
        raise Invalid.field("name", "is required")
    own_id, kind = row.identifier("id"), keyword(row.identifier("dataType"), _TYPES)
    score, value = _score_and_value(row, kind)
    giver = keyword(row.identifier("source"), _SOURCES)
    correction = value if kind == "correction" else None
    body = {
        "source": _SOURCES.get(str(giver), "external"),
        "target": target,
        **scored(name, score, value, row.text("comment"), correction),
        "occurred_at": row.time("timestamp", "createdAt"),
        # The end user whom the trace served. Whoever gave the score is `authorUserId`.
        "subject_id": row.identifier("userId", "trace.userId") or _trace(row, "userId"),
        "execution_context": without_gaps(run_id=trace, thread_id=thread) or None,
    }
    about = without_gaps(origin=NAME, id=own_id, source=giver, data_type=kind)
    about |= without_gaps(trace=row.document("trace"))
    body["metadata"] = {IMPORTED: filled(row.rest()) | about}
    was_padded = score is None and value is not None and not row.has("configId")
    was_padded = was_padded and str(row.raw("value")) in {"0", "0.0"}
    former = body | {"payload": body["payload"] | {"score": 0}} if was_padded else None
    return Draft(body, own_id=own_id, former_body=former)


def _ids(row: Fields) -> dict[str, Any]:
    ids = {
        "trace": row.identifier("traceId", "subject.traceId"),
        "observation": row.identifier("observationId"),
        "session": row.identifier("sessionId") or _trace(row, "sessionId"),
        "experiment": row.identifier("datasetRunId"),
    }
    flat = {"kind": row.identifier("subject.kind"), "id": row.identifier("subject.id")}
    subject = row.document("subject") or flat
    if not isinstance(subject, dict):
        raise Invalid.field("subject", "must be an object with a kind and an id")
    ids["trace"] = ids["trace"] or subject.get("traceId") or subject.get("trace_id")
    if subject.get("id") is not None:
        if (kind := str(keyword(subject.get("kind"), ids))) not in ids:
            raise Invalid.field("subject.kind", f"must be one of {', '.join(ids)}")
        ids[kind] = subject["id"]
    return ids


def _trace(row: Fields, name: str) -> Any:
    trace = row.document("trace")
    return (trace.get(name) or None) if isinstance(trace, dict) else None


def _score_and_value(row: Fields, kind: Any) -> tuple[Any, Any]:
    words = row.text("longStringValue") or row.text("stringValue")
    if kind == "boolean":
        truth = row.score("value", "stringValue")
        return None if truth is None else bool(truth), None
    if kind == "numeric":
        return row.score("value"), None
    if words is not None:
        # A category has a number only through its config. Without one, the 0 is padding.
        has_no_config = row.identifier("configId") is None
        is_padded, score = has_no_config or kind in {"text", "correction"}, row.score("value")
        return None if is_padded and score == 0 else score, words
    if kind in _TYPES:
        return None, row.text("value")
    value = row.anything("value")
    return (value, None) if isinstance(value, int | float) else (None, value)
