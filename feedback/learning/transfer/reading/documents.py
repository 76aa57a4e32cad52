"""JSON Lines, a JSON array, and an array within an export's wrapper object."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

from feedback.learning.transfer.reading.encodings import has_undecoded
from feedback.learning.transfer.reading.lines import Line, Lines
from feedback.learning.transfer.reading.rows import (
    TOO_LONG,
    BadRow,
    Knows,
    Place,
    Row,
    is_aside,
    plain_name,
)
from feedback.learning.transfer.reading.scanning import NotJson, Scanner, parse

_WRAPPERS = {
    *("data", "items", "results", "rows", "records", "events", "signals"),
    *("feedback", "feedbacks", "scores"),
}
_LINES_LOOKED_AT = 5
# A longer line is read whole only once others have shown that the file is JSON Lines.
_LONGEST_LOOKED_AT = 1 << 18


def starts_as_json(text: TextIO) -> bool:
    return Scanner(text).peek() in {"{", "["}


def is_json_lines(text: TextIO) -> bool:
    """Whether one of its first lines is a whole object, with no array or wrapper opened above."""
    for line in islice(_significant(Lines(text, longest=_LONGEST_LOOKED_AT)), _LINES_LOOKED_AT):
        bare = line.text.strip()
        if bare.startswith("[") or bare.endswith(("[", "{")):
            return False
        with suppress(NotJson):
            if isinstance(_parse_line(line), dict):
                return True
    return False


def line_rows(text: TextIO, knows: Knows) -> Iterator[Row | BadRow]:
    for line in _significant(Lines(text)):
        try:
            value = _parse_line(line)
        except NotJson as error:
            yield BadRow(Place(line.number), str(error))
            continue
        if (items := _unwrapped(value, knows)) is None:
            yield _row(Place(line.number), value)
        else:
            yield from (_row(Place(line.number, n), item) for n, item in enumerate(items, 1))


def _significant(lines: Lines) -> Iterator[Line]:
    texts = (line for line in lines if not is_aside(line.text))
    return (line for line in texts if not line.text.lstrip().startswith(("//", "#")))


def _parse_line(line: Line) -> Any:
    if line.is_cut:
        raise NotJson(TOO_LONG)
    _check_decoded(line.text)
    return parse(line.text.strip().lstrip("\ufeff").removesuffix(","))


def _check_decoded(text: str) -> None:
    if has_undecoded(text):
        raise NotJson("holds bytes that are not text in the file's encoding")


def _unwrapped(value: Any, knows: Knows) -> list[Any] | None:
    """A line may hold a whole page of an API's reply."""
    if isinstance(value, dict) and not knows(map(plain_name, value)):
        pages = (v for name, v in value.items() if plain_name(name) in _WRAPPERS)
        return next((page for page in pages if isinstance(page, list)), None)
    return value if isinstance(value, list) and all(isinstance(v, dict) for v in value) else None


def _row(place: Place, value: Any) -> Row | BadRow:
    return Row(place, value) if isinstance(value, dict) else BadRow(place, "is not a JSON object")


def document_rows(text: TextIO, knows: Knows) -> Iterator[Row | BadRow]:
    scanner = Scanner(text)
    while mark := scanner.peek():
        if mark == "[":
            yield from _array_rows(scanner)
        elif mark == "{":
            yield from _object_rows(scanner, knows)
        else:
            yield _next_row(scanner, Place(scanner.line))


def _array_rows(scanner: Scanner) -> Iterator[Row | BadRow]:
    scanner.step()
    count, last = 0, None
    while (mark := scanner.peek()) not in {"]", ""}:
        count += 1
        yield (last := _next_row(scanner, Place(scanner.line, count)))
    if mark:
        scanner.step()
    elif not isinstance(last, BadRow):
        yield BadRow(Place(scanner.line), "the file ends within its array, so it was cut short")


def _next_row(scanner: Scanner, place: Place) -> Row | BadRow:
    try:
        value, text = scanner.value()
        _check_decoded(text)
    except NotJson as error:
        return BadRow(place, str(error))
    return _row(place, value)


def _object_rows(scanner: Scanner, knows: Knows) -> Iterator[Row | BadRow]:
    """A wrapper's rows, as they come, or else the object itself."""
    place, is_wrapper, cause = Place(scanner.line), False, None
    members: dict[str, Any] = {}
    scanner.step()
    while scanner.peek() not in {"}", ""}:
        try:
            name = _name(scanner)
            may_wrap = plain_name(name) in _WRAPPERS and not knows(map(plain_name, members))
            if may_wrap and scanner.opens_objects():
                is_wrapper = True
                yield from _array_rows(scanner)
            else:
                members[name] = scanner.value()[0]
        except NotJson as error:
            cause = cause or str(error)
    if scanner.peek():
        scanner.step()
    elif not is_wrapper:
        cause = cause or "is not closed"
    if cause or not is_wrapper:
        yield BadRow(place, cause) if cause else Row(place, members)


def _name(scanner: Scanner) -> str:
    name, _ = scanner.value()
    if not isinstance(name, str) or scanner.peek() != ":":
        raise NotJson("is not JSON: expecting a name and a colon")
    scanner.step()
    scanner.peek()
    return name
