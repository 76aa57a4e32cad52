"""The desk's own columns: an export, a body for `POST /feedback`, or a sheet made by hand."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from typing import Any

from feedback.client.errors import Invalid
from feedback.client.wire.events import (
    FeedbackCategory,
    FeedbackSource,
    FeedbackStatus,
    FeedbackTargetType,
)
from feedback.records.models import EXECUTION_IDS
from feedback.transfer.origins.drafts import IMPORTED, Draft, filled, keyword, without_gaps
from feedback.transfer.reading.fields import Fields
from feedback.transfer.reading.rows import plain_name
from feedback.transfer.spreadsheets import PAYLOAD_COLUMNS, cell_for

NAME, TITLE = "desk", "The desk's own columns"
KEYWORDS = ("source", "category", "target_type")

_GRADE = re.compile(r"(?!(?i:inf|infinity)$)[^\W\d_]+(?: [^\W\d_]+)*[-+]?")
_CONTEXT_COLUMNS = (
    *(*EXECUTION_IDS, "context_metadata"),
    *(f"execution_context.{name}" for name in (*EXECUTION_IDS, "metadata")),
)
_IDS = ("feedback_type", "idempotency_key", "subject_id", "correlation_id")
_SOURCES, _CATEGORIES, _TARGET_TYPES, _STATUSES = (
    frozenset(map(str, words))
    for words in (FeedbackSource, FeedbackCategory, FeedbackTargetType, FeedbackStatus)
)


def knows(columns: Set[str]) -> bool:
    has_target = "target" in columns or columns >= {"targettype", "targetid"}
    return has_target and columns >= {"source", "category"}


def read(row: Fields) -> Draft:
    return read_sheet(row, "id", "date", {})


def read_sheet(row: Fields, id_column: str, date_column: str, usual: Mapping[str, str]) -> Draft:
    """`usual` has those of the `KEYWORDS` that the sheet has no column for."""
    plain = _read(row, usual)
    if plain.is_erased:
        return plain
    body, payload, row_id, fault = dict(plain.body), dict(plain.body["payload"]), None, None
    if id_column and plain.own_id is None and (row_id := row.identifier(id_column)) is not None:
        payload.pop(row.column(id_column), None)
        body["metadata"] = {IMPORTED: {"origin": "sheet", "id": row_id}} | body["metadata"]
    try:
        # A column that was mapped comes before one that has the desk's name for a time.
        may_date = plain_name(date_column) != "date" or "occurred_at" not in body
        if date_column and may_date and (occurred_at := row.time(date_column)):
            body["occurred_at"] = occurred_at
            payload.pop(row.column(date_column), None)
    except Invalid as error:
        fault = error.detail
    body["payload"] = payload
    former = plain.body if fault or body != plain.body else None
    return replace(plain, body=body, row_id=row_id, former_body=former, fault=fault)


def _read(row: Fields, usual: Mapping[str, str]) -> Draft:
    if row.time("erased_at"):
        return Draft({}, is_erased=True)
    own_id, status = row.identifier("feedback_id"), _word(row, "status", _STATUSES)
    resolution, is_request = row.document("resolution"), row.anything("is_request") is True
    signals = row.document("signals") if row.is_exact else None
    body = without_gaps(
        source=_word(row, "source", _SOURCES) or usual.get("source"),
        category=_word(row, "category", _CATEGORIES) or usual.get("category"),
        target=row.document("target") or _target(row, usual.get("target_type")),
        occurred_at=row.time("occurred_at") or row.time("created_at"),
        execution_context=_context(row),
        provenance=row.document("provenance"),
        **{name: row.identifier(name) for name in _IDS if row.has(name)},
    )
    times = {name: row.time(name) for name in ("created_at", "updated_at")}
    payload, metadata = _documents(row)
    if own_id is not None:
        # Where it was first recorded, however many desks it has been through since.
        metadata.setdefault(IMPORTED, without_gaps(origin=NAME, id=own_id, **times))
    if not row.is_exact and str(status) not in _STATUSES - {FeedbackStatus.RECEIVED}:
        # The sheet's own words, which the lifecycle has no place for.
        own_status = None if status == FeedbackStatus.RECEIVED else status
        payload |= without_gaps(status=own_status, resolution=resolution)
        status = resolution = None
    body |= {"payload": payload, "metadata": metadata}
    return Draft(body, own_id, status, resolution, signals, is_request)


def _word(row: Fields, name: str, known: Iterable[str]) -> Any:
    return row.identifier(name) if row.is_exact else keyword(row.identifier(name), known)


def _target(row: Fields, usual_type: str | None) -> dict[str, Any]:
    return without_gaps(
        type=_word(row, "target_type", _TARGET_TYPES) or usual_type,
        id=row.identifier("target_id"),
        metadata=row.document("target_metadata"),
    )


def _context(row: Fields) -> Any:
    whole = row.document("execution_context")
    if not row.has(*_CONTEXT_COLUMNS):
        return whole
    flat = {name: row.identifier(name, f"execution_context.{name}") for name in EXECUTION_IDS}
    flat["metadata"] = row.document("context_metadata", "execution_context.metadata")
    return (filled(flat) or None) if whole is None else whole


def _documents(row: Fields) -> tuple[dict[str, Any], dict[str, Any]]:
    """The payload and the metadata. Call it last: they take every column that is still unread."""
    documents = {name: _object(row, name) for name in ("payload", "metadata")}
    for name in PAYLOAD_COLUMNS if row.is_exact else ():
        row.drop_if(name, cell_for(documents["payload"].get(name)))  # An export repeats them.
    for column, value in (_scored(row) | row.rest()).items():
        part, _, name = column.partition(".")
        if not name or part not in documents:
            part, name = "payload", column
        if documents[part].setdefault(name, value) != value:
            raise Invalid.field(column, f"is in {part} too, with another value")
    return documents["payload"], documents["metadata"]


def _object(row: Fields, name: str) -> dict[str, Any]:
    document = row.document(name)
    if not isinstance(document, dict | None):
        raise Invalid.field(name, "must be a JSON object")
    return dict(document or {})


def _scored(row: Fields) -> dict[str, Any]:
    """A grade in words is a score too, but `about 3` and `#DIV/0!` are slips."""
    try:
        return without_gaps(score=row.score("score"))
    except Invalid:
        score = row.document("score")
        if (share := row.share("score")) is not None:
            return {"score": share, "score_as_typed": score}
        if isinstance(score, dict | list) or _GRADE.fullmatch(str(score)):
            return {"score": score}
        raise
