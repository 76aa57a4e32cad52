"""Tables: finding the header, and in CSV keeping a bad row from swallowing the next."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import median_high
from typing import Any, TextIO

from feedback.transfer.readers.rows import (
    LONGEST_ROW,
    NOT_TEXT,
    TOO_LONG,
    BadRow,
    FileRow,
    KnowsColumns,
    RowPlace,
    UnreadableFile,
    has_undecoded,
    is_aside,
    numbered_lines,
    plain_name,
    snake_name,
)

ROWS_SEARCHED = 50
NO_HEADER = f"has no header. One of its first {ROWS_SEARCHED} rows must name two or more columns."

_NAMES_DELIMITER = re.compile(r'"?sep=([^"\r\n ])', re.IGNORECASE)
_BAD_QUOTE = "has a quote that is not closed, or one within a quoted cell that is not doubled"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))

#: A row's cells, or why it has none.
type Cells = tuple[RowPlace, list[Any] | str]


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    is_known: bool
    #: There is text above it, such as a title.
    has_title: bool
    delimiter: str | None


def find_header(
    rows: Iterable[tuple[int, Sequence[Any]]], knows: KnowsColumns, delimiter: str | None = None
) -> Header | None:
    """The first row with known names, or else the first that has as many cells as most rows."""
    texts = [(line, list(map(str, cells))) for line, cells in rows if _filled(cells)]
    wide = [(line, cells) for line, cells in texts if _filled(cells) > 1]
    if not wide:
        return None
    usual = median_high(_filled(cells) for _, cells in wide)
    known = [(line, cells) for line, cells in wide if knows(map(plain_name, cells))]
    line, cells = (known or [row for row in wide if _filled(row[1]) >= usual])[0]
    return Header(line, cells, bool(known), line != texts[0][0], delimiter)


def _filled(cells: Iterable[Any]) -> int:
    return sum(1 for cell in cells if str(cell).strip())


def rows_under(header: Header, table: Iterable[Cells]) -> Iterator[FileRow | BadRow]:
    names = [snake_name(cell) for cell in header.cells]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise UnreadableFile(f"The header has {count} columns named {name[:80]!r}. Rename one.")
    headings = dict(zip(names, map(str.strip, header.cells), strict=True))
    width = _width(header.cells)
    for place, cells in table:
        if isinstance(cells, str):
            yield BadRow(place, cells)
        elif not _width(cells) or _repeats(header, cells):
            continue
        elif len(cells) < width:
            yield BadRow(place, f"has {len(cells)} of the header's {width} cells")
        elif _width(cells) > width:
            hint = ": is a cell's quote missing?" if header.delimiter else ""
            yield BadRow(place, f"has {_width(cells)} cells under {width} columns{hint}")
        elif header.delimiter and any(map(has_undecoded, cells)):
            yield BadRow(place, NOT_TEXT)
        else:
            # A first column with no name is the index that pandas and R write.
            named = enumerate(zip(names[:width], cells, strict=False), 1)
            values = {name or f"column_{n}": cell for n, (name, cell) in named if name or n > 1}
            yield FileRow(place, values, is_cells=True, headings=headings)


def _width(cells: Sequence[Any]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((n for n in range(len(cells), 0, -1) if str(cells[n - 1]).strip()), 0)


def _repeats(header: Header, cells: list[Any]) -> bool:
    """Whether a row repeats the header, as it does where several exports were joined."""
    return cells[1:] == header.cells[1:] and str(cells[0]).lstrip("\ufeff") == header.cells[0]


def text_header(text: TextIO, knows: KnowsColumns) -> Header | None:
    """Finds the header, using the delimiter that gives known names, or else the most names."""
    start = islice(numbered_lines(text, 1 << 16), ROWS_SEARCHED)
    lines = {number: line for number, line in start if line and not is_aside(line)}
    named = {n: found[1] for n, line in lines.items() if (found := _NAMES_DELIMITER.match(line))}
    headers = []
    for mark in (*named.values(), *",;\t|"):
        rows = ((n, _cells([line], mark)) for n, line in lines.items() if n not in named)
        headers.append(find_header(rows, knows, mark))
    return max(filter(None, headers), key=lambda h: (h.is_known, _filled(h.cells)), default=None)


def text_rows(text: TextIO, header: Header) -> Iterator[FileRow | BadRow]:
    lines = islice(numbered_lines(text), header.line, None)
    return rows_under(header, _records(lines, str(header.delimiter), _width(header.cells)))


def _records(lines: Iterator[tuple[int, str | None]], mark: str, width: int) -> Iterator[Cells]:
    again: deque[tuple[int, str | None]] = deque()

    def next_line() -> tuple[int, str | None] | None:
        return again.popleft() if again else next(lines, None)

    def run_on(first: str, taken: list[tuple[int, str | None]]) -> Iterator[str]:
        yield first
        room = LONGEST_ROW
        for number, line in iter(next_line, None):
            taken.append((number, line))
            if line is None or (room := room - len(line)) < 0:
                return
            yield line

    for number, line in iter(next_line, None):
        if line is None:
            yield RowPlace(number), TOO_LONG
        elif not is_aside(line):
            further: list[tuple[int, str | None]] = []
            cells = _cells(run_on(line, further), mark, strict=True)
            if not cells or (further and not _width(cells) <= width <= len(cells)):
                # A stray quote has swallowed the following lines, and each may be a good row.
                again.extendleft(reversed(further))
                cells = _loosely(line.rstrip("\r\n"), mark, width)
            yield RowPlace(number), cells or _BAD_QUOTE


def _cells(lines: Iterable[str], mark: str, *, strict: bool = False) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=mark, strict=strict, skipinitialspace=True))
    except csv.Error:
        return []


def _loosely(line: str, mark: str, width: int) -> list[str]:
    """Reads cells that are padded after their quotes, or TSV, which often quotes nothing."""
    unpadded = re.sub(rf'" +(?={re.escape(mark)}|$)', '"', line)
    cells = _cells([unpadded], mark, strict=True) or (line.split(mark) if mark == "\t" else [])
    return cells if _width(cells) <= width <= len(cells) else []
