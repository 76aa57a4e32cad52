"""Numbers and dates as spreadsheets in any country write them, and which way one file does."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from babel import Locale
from babel.numbers import parse_decimal
from dateutil import parser

from feedback.transfer.readers import rows
from feedback.transfer.readers.rows import ORDERS, ImportOptions, Order, RowPlace, UnreadableFile

type DecimalMark = Literal["point", "comma"]

# India groups digits by two, as in 12,34,567.
_LOCALES: dict[DecimalMark, tuple[Locale, ...]] = {
    "point": (Locale("en", "US"), Locale("en", "IN")),
    "comma": (Locale("de", "DE"),),
}
_NUMBER = re.compile(r"-?(?!0\d)[\d.,]*\d([eE][-+]?\d{1,3})?", re.ASCII)
_SEPARATOR = "[\u00a0\u202f\u2009'\u2019]"
_GROUPED = re.compile(
    rf"[-+(]?[1-9]\d{{0,2}}({_SEPARATOR}\d{{2,3}})*{_SEPARATOR}\d{{3}}([.,]\d+)?[-)]?"
)
_NEGATIVE = re.compile(r"^(?:\((.+)\)|(.+)-)$")
# An IP address, a telephone number, or a short hash such as 12e345.
_LOOKS_LIKE_A_NUMBER = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\+\d{6,}|\d+[eE]\d+|\d{16,}")
_LONGEST_NUMBER = 40

_SINCE_1970 = re.compile(r"\d{10}(\.\d+)?|\d{13}(\.0)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]|$)")
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST_OR_MONTH_NAMED = re.compile(r"\d{4}[-/.]\d|\d{8}(T|$)|(\d\d?\w{0,2}\W+)?[a-zA-Z]{3}")
# Like POSIX, dateutil takes GMT+2 to mean two hours behind, so the zone's name is removed.
_BESIDE_AN_OFFSET = re.compile(r"(?:GMT|UTC)(?=[-+]\d)|(?<=[-+]\d{4}) UTC$")
# dateutil fills in what a date lacks. A complete date parses the same with either default.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001

_DOUBTFUL = re.compile(r"\W*+(?:(?!0)\d{1,3}[^\w\s]\d{3}(?!\d)|\d\d?[^\w\s]\s*\d\d?[^\w\s])")


def _number_readings(text: str, *, is_expected: bool = False) -> dict[DecimalMark, int | float]:
    """A text's value under each decimal mark that it fits. `007` is not a number.

    Text that could be an id or an address counts as a number only if one `is_expected`.
    """
    if len(text) > _LONGEST_NUMBER or (not is_expected and _LOOKS_LIKE_A_NUMBER.fullmatch(text)):
        return {}
    if not text.isascii():
        text = "".join(unicodedata.normalize("NFKC", c) if c >= "\uff00" else c for c in text)
        text = re.sub("[\u2212\u2013]", "-", text)
    text = text.replace(" ", "\u00a0") if is_expected else text
    text = re.sub(_SEPARATOR, "", text) if _GROUPED.fullmatch(text) else text
    text = _NEGATIVE.sub(r"-\1\2", re.sub(r"^\+(?!-)", "", text))
    found: dict[DecimalMark, int | float] = {}
    for mark, locales in _LOCALES.items() if _NUMBER.fullmatch(text) else ():
        for locale in locales:
            with suppress(ValueError, ArithmeticError):
                exact = parse_decimal(text, locale, strict=True)
                is_whole = exact.as_tuple().exponent == 0
                found[mark] = int(exact) if is_whole else whole_if_it_is(float(exact))
                break
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


def whole_if_it_is(number: int | float) -> int | float:
    is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
    return int(number) if is_whole else number


class _ThisCentury(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year + 2000 if year < 100 and not century_specified else year


_TIME_PARSER = parser.parser(_ThisCentury())


def time_readings(value: Any, pattern: str | None = None) -> dict[Order, datetime]:
    """A value's time in each order of day and month that it fits.

    `pattern` is for `strptime`. A time with no zone is UTC.
    """
    # Langfuse writes a time into its cell as JSON, with the quotes.
    text = " ".join(unicodedata.normalize("NFKC", str(value)[:100]).strip('"').split())
    with suppress(ValueError):
        if pattern:
            return _either_way(datetime.strptime(text, pattern))  # noqa: DTZ007
    with suppress(ValueError):
        if _ISO.match(text):
            return _either_way(datetime.fromisoformat(text))
    if _SINCE_1970.fullmatch(text):
        seconds = float(text) / (1000 if float(text) >= 1e12 else 1)
        return _either_way(datetime.fromtimestamp(seconds, UTC))
    if pattern:
        return {}
    if not (figures := _NUMERIC_DATE.match(text)):
        return _either_way(_parsed_time(text) if _YEAR_FIRST_OR_MONTH_NAMED.match(text) else None)
    # If the given order does not fit, dateutil silently takes the other. So put the year first.
    first, _, second, year = figures.groups()
    year, clock = year if len(year) == 4 else f"20{year}", text[figures.end() :]
    days = zip(ORDERS, [f"{second}/{first}", f"{first}/{second}"], strict=True)
    return {order: at for order, day in days if (at := _parsed_time(f"{year}/{day}{clock}"))}


def _either_way(moment: datetime | None) -> dict[Order, datetime]:
    return dict.fromkeys(ORDERS, moment.replace(tzinfo=moment.tzinfo or UTC)) if moment else {}


def _parsed_time(text: str) -> datetime | None:
    text = _BESIDE_AN_OFFSET.sub("", text.upper().replace(".M.", "M"))
    with suppress(ValueError, ArithmeticError):
        one, other = (_TIME_PARSER.parse(text, default, tzinfos=_offset) for default in _DEFAULTS)
        return one if one.isoformat() == other.isoformat() else None
    return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError("A name such as CST or IST stands for several zones.")
    return seconds or 0


def may_be_doubtful(value: Any) -> bool:
    """A quick test that is true of every value with two readings, such as 1,234 and 01/02/2026."""
    return isinstance(value, str) and _DOUBTFUL.match(value) is not None


class _Convention[Way: str, Value]:
    """Which of two notations each column uses, as shown by the values that fit only one."""

    def __init__(self, given: Way | None) -> None:
        self._given = given
        self._shown: defaultdict[str, set[Way]] = defaultdict(set)
        self.doubts: dict[str, tuple[RowPlace, str]] = {}

    def note(self, column: str, found: Mapping[Way, Value], place: RowPlace, text: str) -> None:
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

    def first_doubt(self) -> tuple[str, RowPlace, str] | None:
        open_ones = (c for c in self.doubts if self.way_in(c) is None)
        return next(((column, *self.doubts[column]) for column in open_ones), None)


class NumberAndDateFormats:
    """How one file writes numbers and dates: as its options say, or as its clear cases show.

    Until `settle` is called, it only collects evidence, and returns any possible reading.
    """

    def __init__(self, options: ImportOptions, *, delimiter: str | None) -> None:
        order = next((each for each in rows.ORDERS if each == options.date_format), None)
        self._pattern = None if order else options.date_format
        self._dates = _Convention[rows.Order, datetime](order)
        self._numbers = _Convention[DecimalMark, int | float](options.decimal)
        # 1.234 is likely to mean over a thousand only if the delimiter is not a comma.
        self._points_are_plain = options.decimal is None and delimiter in {",", None}
        self._is_settled = False

    def time(self, column: str, value: Any, place: RowPlace) -> datetime | None:
        found = time_readings(value, self._pattern)
        if self._is_settled:
            return self._dates.choose(column, found)
        self._dates.note(column, found, place, str(value))
        return next(iter(found.values()), None)

    def number(
        self, column: str, text: str, place: RowPlace, *, is_expected: bool
    ) -> int | float | None:
        if not (found := _number_readings(text, is_expected=is_expected)):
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
            raise UnreadableFile(
                f"{_quoted(*doubt)} could have the day or the month first. Give the date format: "
                "day-first, month-first, or a pattern such as %d/%m/%Y %H:%M.",
                option="date_format",
            )
        if doubt := self._numbers.first_doubt():
            raise UnreadableFile(
                f"{_quoted(*doubt)} could have decimals or thousands. Give the decimal mark: "
                "point or comma.",
                option="decimal",
            )


def _quoted(column: str, place: RowPlace, text: str) -> str:
    return f"On {place}, {text[:60]!r} in {column[:60]}"
