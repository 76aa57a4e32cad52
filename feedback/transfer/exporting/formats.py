"""An export's bytes."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from feedback.client.documents import compact
from feedback.client.errors import Invalid
from feedback.client.wire.events import FeedbackQuery
from feedback.domain.actors import Actor, Permission
from feedback.log.actions import record_export
from feedback.records.queries import events_matching
from feedback.transfer.exporting import events, pairs
from feedback.transfer.exporting.events import Record
from feedback.transfer.spreadsheets import cell_for

CONTENT_TYPES = {"jsonl": "application/jsonl; charset=utf-8", "csv": "text/csv; charset=utf-8"}


def export(
    query: FeedbackQuery, file_format: str, *, as_pairs: bool = False, actor: Actor
) -> Iterator[bytes]:
    """Whatever is wrong with the call is raised here, before the first byte is asked for."""
    actor.require(Permission.AUDIT)
    if file_format not in CONTENT_TYPES:
        raise Invalid.field("format", f"must be {' or '.join(CONTENT_TYPES)}")
    matching = events_matching(query, actor=actor)
    filters = query.model_dump(exclude_defaults=True, exclude={"order"})
    record_export("pairs" if as_pairs else "feedback", file_format, filters, actor=actor)
    pages = (pairs.records if as_pairs else events.records)(matching, query, actor)
    if file_format == "jsonl":
        return ("".join(map(_line, page)).encode() for page in pages)
    if as_pairs:
        return _table(pairs.COLUMNS, pages)
    return _table(events.COLUMNS, (map(events.flattened, page) for page in pages))


def _line(record: Record) -> str:
    """Readers such as Python's `splitlines` end a line at these three as well."""
    text = compact(record)
    for mark in () if text.isascii() else "\x85\u2028\u2029":
        text = text.replace(mark, f"\\u{ord(mark):04x}")
    return f"{text}\n"


def _table(columns: Sequence[str], pages: Iterable[Iterable[Record]]) -> Iterator[bytes]:
    # Without the mark, Excel reads UTF-8 as the machine's own code page.
    yield codecs.BOM_UTF8 + _rows([columns])
    for page in pages:
        yield _rows([cell_for(record.get(name)) for name in columns] for record in page)


def _rows(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
