"""The desk's own columns, and sheets whose columns a person has mapped to them.

The desk's columns are those of an export, of a body for `POST /feedback`, or of a sheet made by
hand.
"""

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
from feedback.transfer.importer.origins import (
    IMPORTED,
    Origin,
    RowDraft,
    filled,
    keyword,
    without_gaps,
)
from feedback.transfer.readers.fields import RowFields
from feedback.transfer.readers.rows import (
    PAYLOAD_COLUMNS,
    FileRow,
    cell_for,
    plain_name,
    snake_name,
)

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

#: The desk's column that each option stands for.
_STANDS_FOR = {
    "target_column": "target_id",
    "score_column": "score",
    "comment_column": "comment",
    "subject_column": "subject_id",
}
_TARGETS = "run|trace|thread|conversation|session|ticket|case|message|call|chat|order|issue|task"
#: For each option, patterns of the headings that suggest it, the likeliest first.
_SUGGESTED_BY = {
    "target_column": f"target_id (?:{_TARGETS})(_?(id|no|number|#))? target",
    "score_column": "score rating stars|grade|csat|nps|thumbs|vote (.*_)?(score|rating)(_.*)?",
    "comment_column": "comments? feedback|notes?|remarks?|reason|review|text .*_comments?",
    "date_column": "date occurred_at|timestamp|created(_at)? time|day .*_(date|time|at)|date_.*",
    "id_column": "id (row|record|response|review|rating|score)_id|uuid",
    "subject_column": "subject_id (customer|user|end_user|client)(_(id|email))?",
}
_TARGET_TYPE_OF_NOUN = {
    "trace": "run",
    "conversation": "thread",
    "session": "thread",
    "chat": "thread",
}
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt(ergebnis)?|average|avg|mean|median|count):?",
    re.IGNORECASE,
)


def _has_desk_columns(columns: Set[str]) -> bool:
    has_target = "target" in columns or columns >= {"targettype", "targetid"}
    return has_target and columns >= {"source", "category"}


def _read_unmapped(row: RowFields) -> RowDraft:
    return _read_sheet(row, "id", "date", {})


def _read_sheet(
    row: RowFields, id_column: str, date_column: str, usual: Mapping[str, str]
) -> RowDraft:
    """`usual` has default values for the `KEYWORDS` that the sheet has no column for."""
    plain = _read_desk_columns(row, usual)
    if plain.is_erased:
        return plain
    body, payload, row_id, fault = dict(plain.body), dict(plain.body["payload"]), None, None
    if id_column and plain.own_id is None and (row_id := row.identifier(id_column)) is not None:
        payload.pop(row.column(id_column), None)
        body["metadata"] = {IMPORTED: {"origin": "sheet", "id": row_id}} | body["metadata"]
    try:
        # A mapped date column takes precedence over `occurred_at` and `created_at`.
        may_date = plain_name(date_column) != "date" or "occurred_at" not in body
        if date_column and may_date and (occurred_at := row.time(date_column)):
            body["occurred_at"] = occurred_at
            payload.pop(row.column(date_column), None)
    except Invalid as error:
        fault = error.detail
    body["payload"] = payload
    former = plain.body if fault or body != plain.body else None
    return replace(plain, body=body, row_id=row_id, former_body=former, fault=fault)


def _read_desk_columns(row: RowFields, usual: Mapping[str, str]) -> RowDraft:
    if row.time("erased_at"):
        return RowDraft({}, is_erased=True)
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
        # This records where the event was first stored, however many desks it has been through.
        metadata.setdefault(IMPORTED, without_gaps(origin=DESK.name, id=own_id, **times))
    if not row.is_exact and str(status) not in _STATUSES - {FeedbackStatus.RECEIVED}:
        # These are the sheet's own words and not the lifecycle's, so they go in the payload.
        own_status = None if status == FeedbackStatus.RECEIVED else status
        payload |= without_gaps(status=own_status, resolution=resolution)
        status = resolution = None
    body |= {"payload": payload, "metadata": metadata}
    return RowDraft(body, own_id, status, resolution, signals, is_request)


def _word(row: RowFields, name: str, known: Iterable[str]) -> Any:
    return row.identifier(name) if row.is_exact else keyword(row.identifier(name), known)


def _target(row: RowFields, usual_type: str | None) -> dict[str, Any]:
    return without_gaps(
        type=_word(row, "target_type", _TARGET_TYPES) or usual_type,
        id=row.identifier("target_id"),
        metadata=row.document("target_metadata"),
    )


def _context(row: RowFields) -> Any:
    whole = row.document("execution_context")
    if not row.has(*_CONTEXT_COLUMNS):
        return whole
    flat = {name: row.identifier(name, f"execution_context.{name}") for name in EXECUTION_IDS}
    flat["metadata"] = row.document("context_metadata", "execution_context.metadata")
    return (filled(flat) or None) if whole is None else whole


def _documents(row: RowFields) -> tuple[dict[str, Any], dict[str, Any]]:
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


def _object(row: RowFields, name: str) -> dict[str, Any]:
    document = row.document(name)
    if not isinstance(document, dict | None):
        raise Invalid.field(name, "must be a JSON object")
    return dict(document or {})


def _scored(row: RowFields) -> dict[str, Any]:
    """A grade in words is a score too, but `about 3` and `#DIV/0!` are mistakes."""
    try:
        return without_gaps(score=row.score("score"))
    except Invalid:
        score = row.document("score")
        if (share := row.share("score")) is not None:
            return {"score": share, "score_as_typed": score}
        if isinstance(score, dict | list) or _GRADE.fullmatch(str(score)):
            return {"score": score}
        raise


DESK = Origin("desk", "The desk's own columns", _has_desk_columns, _read_unmapped)


def guess_mapping(columns: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """A mapping to offer, which keeps what was given. An option is empty if no column fits it."""
    free = {plain_name(column): column for column in columns}
    mapping = {
        option: free.pop(plain_name(name), "") if option in _SUGGESTED_BY else name
        for option, name in given.items()
        if not name or option not in _SUGGESTED_BY or plain_name(name) in free
    }
    for option, likely in _SUGGESTED_BY.items():
        patterns = likely.split()
        fitting = (n for each in patterns for n in free if re.fullmatch(each, snake_name(free[n])))
        if option not in mapping:
            mapping[option] = free.pop(next(fitting, ""), "")
    if mapping["target_column"] and "targettype" not in free:
        mapping.setdefault("target_type", _type_named_by(mapping["target_column"]))
    return mapping


def _type_named_by(column: str) -> str:
    noun = re.sub(r"_(id|no|number)$|_?#$", "", snake_name(column))
    return _TARGET_TYPE_OF_NOUN.get(noun, "run" if noun in {"target", "id"} else noun)


class MappedSheet:
    """A sheet with a mapping. A column that is not mapped is read as in the desk's own sheets."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        title = "Mapped columns" if "target_column" in mapping else DESK.title
        self.origin = Origin(DESK.name, title, self._knows, self._read)
        self._mapping = mapping
        self._target = mapping.get("target_column", "target_id")
        self._has_numbers = False

    def _knows(self, columns: Set[str]) -> bool:
        return not self.missing_from(columns)

    def missing_from(self, columns: Set[str]) -> list[str]:
        """The mapped columns that the file lacks. Empty text means that it has no target."""
        named = [self._mapping.get(option) for option in _SUGGESTED_BY]
        missing = [name for name in named if name and plain_name(name) not in columns]
        has_target = _has_desk_columns(columns) or (
            self._target and plain_name(self._target) in columns
        )
        return missing or ([] if has_target else [""])

    def renamed(self, row: FileRow) -> FileRow:
        """The row with the desk's column names, and with the values that hold for every row."""
        names = {plain_name(name): name for name in row.values}
        values, headings = dict(row.values), dict(row.headings)
        chosen = {to: self._mapping[by] for by, to in _STANDS_FOR.items() if by in self._mapping}
        taken = {to: names.get(plain_name(name)) for to, name in chosen.items() if name}
        fixed = {n: self._mapping[n] for n in KEYWORDS if n in self._mapping}
        for name in taken.values():
            is_the_id = name == names.get(plain_name(self._mapping.get("id_column", "id")))
            if name and not is_the_id and snake_name(name) not in EXECUTION_IDS:
                values.pop(name, None)
        for to in (*chosen, *fixed, *(["target"] if "target_id" in chosen else ())):
            # A column that has the desk's name, but not its meaning, is kept under another.
            if (other := names.get(plain_name(to))) in values:
                values[f"sheet_{to}"] = values.pop(other)
        for to, name in taken.items():
            values[to] = row.values[name] if name else None
            headings[to] = row.headings.get(name or "", chosen[to])
        return replace(row, values=values | fixed, headings=headings)

    def _read(self, row: RowFields) -> RowDraft:
        if "target_column" in self._mapping and _SUMMARY.fullmatch(str(row.raw("target_id"))):
            cause = f"{row.raw('target_id')!r} sums up other rows, and is no feedback"
            raise Invalid.field(row.heading("target_id"), cause)
        usual = {
            "source": "human",
            "category": "rating" if row.raw("score") is not None else "comment",
            "target_type": _type_named_by(self._target),
        }
        lacking = {name: word for name, word in usual.items() if not row.has(name)}
        id_column, date_column = (self._mapping.get(f"{n}_column", n) for n in ("id", "date"))
        draft = _read_sheet(row, id_column, date_column, lacking)
        score = draft.body.get("payload", {}).get("score")
        # The survey reads every row before any is imported, so this holds for the whole file.
        self._has_numbers |= isinstance(score, int | float) and not isinstance(score, bool)
        if isinstance(score, str) and self._has_numbers and "target_column" in self._mapping:
            row.score("score")  # In a column of numbers a word is a mistake. This raises the error.
        return draft
