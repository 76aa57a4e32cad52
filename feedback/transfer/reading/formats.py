"""How one file writes its dates and numbers: as it was told, or as its plain cases show."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from feedback.transfer.options import Options
from feedback.transfer.reading import numbers, times
from feedback.transfer.reading.rows import Place, Unreadable

_DOUBTFUL = re.compile(r"\W*+(?:(?!0)\d{1,3}[^\w\s]\d{3}(?!\d)|\d\d?[^\w\s]\s*\d\d?[^\w\s])")


def may_be_doubtful(value: Any) -> bool:
    """Quick to tell, and true of all that has two readings, such as 1,234 and 01/02/2026."""
    return isinstance(value, str) and _DOUBTFUL.match(value) is not None


class _Convention[Way: str, Value]:
    """One of two ways to write something, told for each column by the values that fit only one."""

    def __init__(self, given: Way | None) -> None:
        self._given = given
        self._shown: defaultdict[str, set[Way]] = defaultdict(set)
        self.doubts: dict[str, tuple[Place, str]] = {}

    def note(self, column: str, found: Mapping[Way, Value], place: Place, text: str) -> None:
        if len(found) == 1:
            self._shown[column].update(found)
        elif len(set(found.values())) > 1:
            self.doubts.setdefault(column, (place, text))

    def way_in(self, column: str) -> Way | None:
        shown = self._shown.get(column) or set().union(*self._shown.values())
        if self._given or not shown:
            return self._given
        return next(iter(shown)) if len(shown) == 1 else None

    def choose(self, column: str, found: Mapping[Way, Value]) -> Value | None:
        if self._given is None and len(set(found.values())) <= 1:
            return next(iter(found.values()), None)
        way = self.way_in(column)
        return found.get(way) if way else None

    def first_doubt(self) -> tuple[str, Place, str] | None:
        open_ones = (c for c in self.doubts if self.way_in(c) is None)
        return next(((column, *self.doubts[column]) for column in open_ones), None)


class NumberAndDateFormats:
    """Until `settle`, it only takes note of what it is asked, and any reading will do."""

    def __init__(self, options: Options, *, delimiter: str | None) -> None:
        order = next((each for each in times.ORDERS if each == options.date_format), None)
        self._pattern = None if order else options.date_format
        self._dates = _Convention[times.Order, datetime](order)
        self._numbers = _Convention[numbers.Mark, int | float](options.decimal)
        # Only where a spreadsheet may have written it is 1.234 likely to be over a thousand.
        self._points_are_plain = options.decimal is None and delimiter in {",", None}
        self._is_settled = False

    def time(self, column: str, value: Any, place: Place) -> datetime | None:
        found = times.readings(value, self._pattern)
        if self._is_settled:
            return self._dates.choose(column, found)
        self._dates.note(column, found, place, str(value))
        return next(iter(found.values()), None)

    def number(
        self, column: str, text: str, place: Place, *, is_expected: bool
    ) -> int | float | None:
        if not (found := numbers.readings(text, is_expected=is_expected)):
            return None
        if not self._is_settled:
            if len(found) == 1 or not self._is_plain(text):
                self._numbers.note(column, found, place, text)
            return next(iter(found.values()))
        if self._is_plain(text) and "point" in found and self._numbers.way_in(column) != "comma":
            return found["point"]
        return self._numbers.choose(column, found)

    def _is_plain(self, text: str) -> bool:
        return self._points_are_plain and "," not in text

    def settle(self) -> None:
        """Raises `Unreadable` if nothing in the file tells how to read one of its values."""
        self._is_settled = True
        if doubt := self._dates.first_doubt():
            raise Unreadable(
                f"{_quoted(*doubt)} could have the day or the month first. Give the date format: "
                "day-first, month-first, or a pattern such as %d/%m/%Y %H:%M.",
                option="date_format",
            )
        if doubt := self._numbers.first_doubt():
            raise Unreadable(
                f"{_quoted(*doubt)} could have decimals or thousands. Give the decimal mark: "
                "point or comma.",
                option="decimal",
            )


def _quoted(column: str, place: Place, text: str) -> str:
    return f"On {place}, {text[:60]!r} in {column[:60]}"
