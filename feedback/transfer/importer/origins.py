"""What a row means: the draft that it is read into, and LangSmith's and Langfuse's columns."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from typing import Any

from feedback.client.errors import Invalid
from feedback.transfer.readers.fields import RowFields

#: The key of an event's metadata that says where an import found it.
IMPORTED = "imported"

_LANGSMITH_SOURCES = {
    "app": "human",
    "api": "application",
    "model": "evaluator",
    "auto_eval": "evaluator",
    "evaluator": "evaluator",
}
_TYPE_IN_REPR = re.compile(r"""\btype['"]?\s*[=:]\s*['"](\w+)""")
_LANGFUSE_SOURCES = {"annotation": "human", "api": "application", "eval": "evaluator"}
_LANGFUSE_TYPES = ("numeric", "boolean", "categorical", "text", "correction")
_LANGFUSE_SUBJECT_COLUMNS = {
    "traceid",
    "observationid",
    "sessionid",
    "subject",
    "subjectkind",
    "datatype",
}


@dataclass(frozen=True)
class RowDraft:
    #: A body for `POST /feedback`.
    body: dict[str, Any]
    #: The id that the row has in the system that it came from.
    own_id: str | None = None
    status: Any = None
    resolution: Any = None
    signals: Any = None
    is_request: bool = False
    is_erased: bool = False
    #: The sheet's own id for the row.
    row_id: str | None = None
    #: The body that release 0.1 made of the row, if it differs. That release's key depends on it.
    former_body: dict[str, Any] | None = None
    #: Why the row is bad, unless release 0.1 has imported it.
    fault: str | None = None


@dataclass(frozen=True)
class Origin:
    """A kind of file, which is recognised by its columns."""

    name: str
    title: str
    #: Takes the columns as `plain_name` spells them.
    knows: Callable[[Set[str]], bool]
    read: Callable[[RowFields], RowDraft]


def without_gaps(**values: Any) -> dict[str, Any]:
    return filled(values)


def filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def keyword(value: Any, known: Iterable[str]) -> Any:
    """The known word that a value spells, ignoring case, spacing and a full stop; or the value."""
    if not isinstance(value, str):
        return value
    word = "_".join(unicodedata.normalize("NFKC", value).lower().removesuffix(".").split())
    return word if word in known else value


def _score_fields(
    name: Any, score: Any, value: Any, comment: Any, correction: Any
) -> dict[str, Any]:
    """The parts of an event that are the same for every tool's scores."""
    is_rating = score is not None or value is not None
    payload = {"name": name, "score": score, "value": value, "comment": comment}
    return {
        "category": "correction" if correction else "rating" if is_rating else "comment",
        "feedback_type": name,
        "payload": payload | without_gaps(correction=correction or None),
    }


def _first_target(**ids: Any) -> dict[str, Any] | None:
    return next(({"type": kind, "id": it} for kind, it in ids.items() if it is not None), None)


def _is_langsmith(columns: Set[str]) -> bool:
    return "key" in columns and not columns.isdisjoint({"runid", "traceid", "feedbacksource"})


def _read_langsmith(row: RowFields) -> RowDraft:
    run, trace = row.identifier("run_id"), row.identifier("trace_id")
    # A LangSmith session is a project. Its conversations are threads.
    project, thread = row.identifier("session_id"), row.identifier("feedback_thread_id")
    if (target := _first_target(run=run or trace, thread=thread, application=project)) is None:
        raise Invalid.field("run_id", "is required")
    if (name := row.identifier("key")) is None:
        raise Invalid.field("key", "is required")
    own_id, source = row.identifier("id"), row.document("feedback_source", "feedback_source.type")
    value, correction = row.anything("value"), row.document("correction")
    context = without_gaps(application_id=project, run_id=run or trace, thread_id=thread)
    body = {
        "source": _LANGSMITH_SOURCES.get(_langsmith_source_type(source), "external"),
        "target": target,
        **_score_fields(name, row.score("score"), value, row.text("comment"), correction),
        "occurred_at": row.time("created_at"),
        "execution_context": context | {"metadata": without_gaps(trace_id=trace)},
        "correlation_id": thread or trace,
    }
    about = without_gaps(origin=LANGSMITH.name, id=own_id, feedback_source=source)
    return RowDraft(body | {"metadata": {IMPORTED: filled(row.rest()) | about}}, own_id=own_id)


def _langsmith_source_type(source: Any) -> str:
    """A cell may hold the SDK's object as Python prints it."""
    if isinstance(source, dict):
        source = source.get("type")
    printed = _TYPE_IN_REPR.search(str(source))
    return (printed[1] if printed else str(source)).strip().lower()


def _is_langfuse(columns: Set[str]) -> bool:
    has_value = not columns.isdisjoint({"value", "stringvalue"})
    return "name" in columns and has_value and not columns.isdisjoint(_LANGFUSE_SUBJECT_COLUMNS)


def _read_langfuse(row: RowFields) -> RowDraft:
    ids = _langfuse_ids(row)
    trace, thread = ids["trace"], ids["session"]
    target = _first_target(
        observation=ids["observation"], run=trace, thread=thread, experiment=ids["experiment"]
    )
    if target is None:
        raise Invalid.field("traceId", "is required, or a sessionId or a subject")
    if (name := row.identifier("name")) is None:
        raise Invalid.field("name", "is required")
    own_id, kind = row.identifier("id"), keyword(row.identifier("dataType"), _LANGFUSE_TYPES)
    score, value = _langfuse_score_and_value(row, kind)
    source = keyword(row.identifier("source"), _LANGFUSE_SOURCES)
    correction = value if kind == "correction" else None
    body = {
        "source": _LANGFUSE_SOURCES.get(str(source), "external"),
        "target": target,
        **_score_fields(name, score, value, row.text("comment"), correction),
        "occurred_at": row.time("timestamp", "createdAt"),
        # `userId` is the end user whom the trace served. The score's author is `authorUserId`.
        "subject_id": row.identifier("userId", "trace.userId")
        or _langfuse_trace_field(row, "userId"),
        "execution_context": without_gaps(run_id=trace, thread_id=thread) or None,
    }
    about = without_gaps(origin=LANGFUSE.name, id=own_id, source=source, data_type=kind)
    about |= without_gaps(trace=row.document("trace"))
    body["metadata"] = {IMPORTED: filled(row.rest()) | about}
    was_padded = score is None and value is not None and not row.has("configId")
    was_padded = was_padded and str(row.raw("value")) in {"0", "0.0"}
    former = body | {"payload": body["payload"] | {"score": 0}} if was_padded else None
    return RowDraft(body, own_id=own_id, former_body=former)


def _langfuse_ids(row: RowFields) -> dict[str, Any]:
    """Older exports have the ids in columns, and newer ones in a `subject`."""
    ids = {
        "trace": row.identifier("traceId", "subject.traceId"),
        "observation": row.identifier("observationId"),
        "session": row.identifier("sessionId") or _langfuse_trace_field(row, "sessionId"),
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


def _langfuse_trace_field(row: RowFields, name: str) -> Any:
    trace = row.document("trace")
    return (trace.get(name) or None) if isinstance(trace, dict) else None


def _langfuse_score_and_value(row: RowFields, kind: Any) -> tuple[Any, Any]:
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
    if kind in _LANGFUSE_TYPES:
        return None, row.text("value")
    value = row.anything("value")
    return (value, None) if isinstance(value, int | float) else (None, value)


LANGSMITH = Origin("langsmith", "LangSmith feedback", _is_langsmith, _read_langsmith)
LANGFUSE = Origin("langfuse", "Langfuse scores", _is_langfuse, _read_langfuse)
