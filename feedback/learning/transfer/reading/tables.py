"""CSV and TSV: finding the header and its delimiter, and keeping a bad row from eating the next."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from feedback.learning.transfer.reading.encodings import has_undecoded
from feedback.learning.transfer.reading.lines import Line, Lines
from feedback.learning.transfer.reading.rows import (
    LONGEST_ROW,
    TOO_LONG,
    BadRow,
    Knows,
    Place,
    Row,
    Unreadable,
    is_aside,
    plain_name,
    snake_name,
)

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE = 50
_NAMES_DELIMITER = re.compile(r'"?sep=(?P<delimiter>[^"\r\n ])', re.IGNORECASE)
_BAD_QUOTE = "has a quote that is not closed, or one within a quoted cell that is not doubled"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    #: Lines of text above it, such as a title.
    titles: int


def find_header(text: TextIO, knows: Knows) -> Header | None:
    delimiters, titles = _DELIMITERS, 0
    for line in islice(Lines(text), _MOST_LINES_ABOVE):
        if named := _NAMES_DELIMITER.match(line.text):
            delimiters = named["delimiter"] + _DELIMITERS
            continue
        for delimiter in delimiters:
            cells = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True), [])
            if knows(map(plain_name, cells)):
                _refuse_repeats(cells, line)
                return Header(line.number, delimiter, cells, titles)
        titles += not is_aside(line.text.strip(f"{_DELIMITERS}\r\n"))
    return None


def _refuse_repeats(cells: list[str], line: Line) -> None:
    for name, count in Counter(map(snake_name, cells)).items():
        if name and count > 1:
            raise Unreadable(f"Line {line.number} has {count} columns named {name[:80]!r}.")


def table_rows(text: TextIO, header: Header) -> Iterator[Row | BadRow]:
    lines = Lines(text)
    for _ in range(header.line):
        next(lines)
    names = [snake_name(cell) for cell in header.cells]
    while not names[-1]:
        names.pop()
    for first in lines:
        if is_aside(first.text):
            continue
        cells = _cells_from(first, lines, header.delimiter, len(names))
        if isinstance(cells, str):
            yield BadRow(Place(first.number), cells)
        elif any(map(str.strip, cells)) and not _repeats(header, cells):
            yield _row(Place(first.number), names, cells)


def _repeats(header: Header, cells: list[str]) -> bool:
    """As where several exports were joined into one file."""
    return cells[1:] == header.cells[1:] and cells[0].lstrip("\ufeff") == header.cells[0]


def _cells_from(first: Line, lines: Lines, delimiter: str, width: int) -> list[str] | str:
    """The cells of the row that starts here, or why there are none."""
    if first.is_cut:
        return TOO_LONG
    further: list[Line] = []
    try:
        cells = _parse(_run_on(first, lines, further), delimiter)
        if not further or _fits(cells, width):
            return cells
    except csv.Error:
        pass
    # A stray quote has swallowed these, and each may be a good row.
    lines.put_back(further)
    return _loosely(first.text.rstrip("\r\n"), delimiter, width) or _BAD_QUOTE


def _run_on(first: Line, lines: Lines, taken: list[Line]) -> Iterator[str]:
    yield first.text
    length = 0
    for line in lines:
        taken.append(line)
        length += len(line.text)
        if line.is_cut or length > LONGEST_ROW:
            return
        yield line.text


def _parse(texts: Iterator[str], delimiter: str) -> list[str]:
    return next(csv.reader(texts, delimiter=delimiter, strict=True, skipinitialspace=True))


def _loosely(text: str, delimiter: str, width: int) -> list[str] | None:
    """Cells that are padded after their quotes, or TSV, which often quotes nothing."""
    try:
        unpadded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text)
        cells = _parse(iter([unpadded]), delimiter)
    except csv.Error:
        cells = text.split(delimiter) if delimiter == "\t" else []
    return cells if _fits(cells, width) else None


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(map(str.strip, cells[width:]))


def _row(place: Place, names: list[str], cells: list[str]) -> Row | BadRow:
    if not _fits(cells, len(names)):
        cause = f"has {len(cells)} of the header's {len(names)} cells"
        if len(cells) > len(names):
            cause = f"has {len(cells)} cells under {len(names)} columns: is a cell's quote missing?"
        return BadRow(place, cause)
    if any(map(has_undecoded, cells)):
        return BadRow(place, "holds bytes that are not text in the file's encoding")
    # A first column with no name is the index that pandas and R write.
    named = enumerate(zip(names, cells, strict=False), 1)
    values = {name or f"column_{n}": cell for n, (name, cell) in named if name or n > 1}
    return Row(place, values, is_cells=True)
