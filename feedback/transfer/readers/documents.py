"""JSON Lines, a JSON array, and an array within an export's wrapper object."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

import ijson

from feedback.transfer.readers.rows import (
    LONGEST_ROW,
    NOT_TEXT,
    TOO_LONG,
    BadRow,
    FileRow,
    KnowsColumns,
    RowPlace,
    has_undecoded,
    is_aside,
    numbered_lines,
    plain_name,
)

# ijson's C backend crashes on a number of 5,000 digits, and turns broken text into question marks.
_PARSER = ijson.get_backend("python")
_BLOCK = 1 << 16
_WRAPPERS = {
    *("data", "items", "results", "rows", "records", "events", "signals"),
    *("feedback", "feedbacks", "scores"),
}
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = r"(?://|#|```)[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
# Mistakes that people and pandas leave in JSON. Strings are matched only so as to skip them.
_MISTAKES = re.compile(rf'({_STRING}|".*)|{_COMMENT}|,(?=\s*+[]}}])|[\ufeff\x1a]|NaN')
_TO_LAST_STRING = re.compile(rf'(?:(?:{_COMMENT}|[^"])*+{_STRING})*+')


def _tidied(text: str) -> str:
    def mended(found: re.Match[str]) -> str:
        return found[1] or ("null" if found[0] == "NaN" else "\n" * found[0].count("\n"))

    return _MISTAKES.sub(mended, text)


def starts_as_json(start: str) -> bool:
    return _tidied(start).lstrip().startswith(("{", "["))


def is_json_lines(text: TextIO) -> bool:
    """Whether one of its first lines is a whole object, with no array or wrapper opened above."""
    for _, line in islice(_significant(text, 4 * _BLOCK), 5):
        bare = (line or "").strip()
        if bare.startswith("[") or bare.endswith(("[", "{")):
            return False
        if isinstance(_parsed(RowPlace(0), line), dict):
            return True
    return False


def line_rows(text: TextIO, knows: KnowsColumns) -> Iterator[FileRow | BadRow]:
    for number, line in _significant(text, LONGEST_ROW):
        value = _parsed(RowPlace(number), line)
        if isinstance(value, dict) and not knows(map(plain_name, value)):
            # A line may hold a whole page of an API's reply.
            pages = (page for name, page in value.items() if plain_name(name) in _WRAPPERS)
            value = next((page for page in pages if isinstance(page, list)), value)
        if isinstance(value, list):
            yield from (_row(RowPlace(number, n), item) for n, item in enumerate(value, 1))
        else:
            yield _row(RowPlace(number), value)


def _significant(text: TextIO, longest: int) -> Iterator[tuple[int, str | None]]:
    for number, line in numbered_lines(text, longest):
        if not is_aside(line) and not (line or "").lstrip().startswith(("//", "#")):
            yield number, line


def _parsed(place: RowPlace, line: str | None) -> Any:
    if line is None or has_undecoded(line):
        return BadRow(place, NOT_TEXT if line else TOO_LONG)
    try:
        try:
            return json.loads(line, strict=False)
        except json.JSONDecodeError:
            return json.loads(_tidied(line).strip().removesuffix(","), strict=False)
    except json.JSONDecodeError as error:
        message = error.msg.removesuffix(" at").removesuffix(" starting")
        return BadRow(place, f"is not JSON: {message[0].lower()}{message[1:]}")
    except RecursionError:
        return BadRow(place, "is nested too deeply")
    except ValueError:
        return BadRow(place, "holds a number with too many digits")


def _row(place: RowPlace, value: Any) -> FileRow | BadRow:
    if isinstance(value, dict):
        return FileRow(place, value)
    return value if isinstance(value, BadRow) else BadRow(place, "is not a JSON object")


class _LineFeeder:
    """Feeds the parser a line at a time, and counts lines and length, which the parser does not."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.line, self.length = 1, 0
        #: What it means if the parser fails now.
        self.fault = "is not JSON from here on"

    def __iter__(self) -> Iterator[bytes]:
        rest = ""
        while len(rest) <= LONGEST_ROW:
            rest += (block := self._text.read(max(_BLOCK, len(rest))))
            whole = _TO_LAST_STRING.match(rest)
            end = whole.end() if block and whole else len(rest)
            for line in _tidied(rest[:end]).encode(errors="backslashreplace").splitlines(True):
                self.length += len(line)
                yield line
                self.line += line.endswith(b"\n")
            rest = rest[end:]
            if not block:
                self.fault = "ends too early"
                return
        self.fault = "has a value here that is too long, or lacks a quote"


class JsonDocument:
    """The rows of a JSON document. No row after a syntax error can be read."""

    def __init__(self, text: TextIO, knows: KnowsColumns) -> None:
        self._feed, self._knows = _LineFeeder(text), knows
        source = ijson.from_iter(self._feed)
        self._events = _PARSER.basic_parse(source, multiple_values=True, use_float=True)

    def rows(self) -> Iterator[FileRow | BadRow]:
        try:
            for event, value in self._events:
                if event.startswith("start_"):
                    yield from self._items() if event == "start_array" else self._members()
                else:
                    yield _row(RowPlace(self._feed.line), value)
        except UnicodeError:
            raise
        except (ijson.JSONError, ValueError):
            cause = f"the file {self._feed.fault}, and no later row was read"
            yield BadRow(RowPlace(self._feed.line), cause)

    def _items(self) -> Iterator[FileRow | BadRow]:
        for number, first in enumerate(iter(self._events.__next__, ("end_array", None)), 1):
            place = RowPlace(self._feed.line, number)
            yield _row(place, self._value(place, *first))

    def _members(self) -> Iterator[FileRow | BadRow]:
        """Yields the rows within a wrapper object, or else the object itself as one row."""
        place, is_wrapper = RowPlace(self._feed.line), False
        found: dict[str, Any] = {}
        for _, name in iter(self._events.__next__, ("end_map", None)):
            event, value = next(self._events)
            may_wrap = event == "start_array" and plain_name(name) in _WRAPPERS
            if may_wrap and not self._knows(map(plain_name, found)):
                is_wrapper = True
                yield from self._items()
            else:
                found[name] = self._value(place, event, value)
        if not is_wrapper:
            yield _row(place, next((v for v in found.values() if isinstance(v, BadRow)), found))

    def _value(self, place: RowPlace, event: str, value: Any) -> Any:
        builder, depth, start, fault = ijson.ObjectBuilder(), 0, self._feed.length, None
        while True:
            if self._feed.length - start > LONGEST_ROW:
                fault = TOO_LONG
            elif isinstance(value, str) and has_undecoded(value):
                fault = NOT_TEXT
            if not fault:
                builder.event(event, value)
            depth += event.startswith("start_") - event.startswith("end_")
            if depth == 0:
                return BadRow(place, fault) if fault else builder.value
            event, value = next(self._events)
