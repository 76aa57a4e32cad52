"""Dates and times. One with no zone is in UTC."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from dateutil import parser

type Order = Literal["day-first", "month-first"]

ORDERS: tuple[Order, ...] = ("day-first", "month-first")

_SINCE_1970 = re.compile(r"\d{10}(\.\d+)?|\d{13}(\.0)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]|$)")
_IN_FIGURES = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST_OR_MONTH_NAMED = re.compile(r"\d{4}[-/.]\d|\d{8}(T|$)|(\d\d?\w{0,2}\W+)?[a-zA-Z]{3}")
# dateutil takes GMT+2 as POSIX does, for two hours behind.
_BESIDE_AN_OFFSET = re.compile(r"(?:GMT|UTC)(?=[-+]\d)|(?<=[-+]\d{4}) UTC$")
# dateutil fills in what a date lacks. A date that lacks nothing is the same over both of these.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


class _ThisCentury(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year + 2000 if year < 100 and not century_specified else year


_PARSER = parser.parser(_ThisCentury())


def readings(value: Any, pattern: str | None = None) -> dict[Order, datetime]:
    """The moment that a value is in each order that it fits. A `pattern` is for `strptime`."""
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
    if not (figures := _IN_FIGURES.match(text)):
        return _either_way(_parsed(text) if _YEAR_FIRST_OR_MONTH_NAMED.match(text) else None)
    # Told an order that does not fit, dateutil takes the other. So it is given the year first.
    first, _, second, year = figures.groups()
    year, clock = year if len(year) == 4 else f"20{year}", text[figures.end() :]
    days = zip(ORDERS, [f"{second}/{first}", f"{first}/{second}"], strict=True)
    return {order: at for order, day in days if (at := _parsed(f"{year}/{day}{clock}"))}


def _either_way(moment: datetime | None) -> dict[Order, datetime]:
    return dict.fromkeys(ORDERS, moment.replace(tzinfo=moment.tzinfo or UTC)) if moment else {}


def _parsed(text: str) -> datetime | None:
    text = _BESIDE_AN_OFFSET.sub("", text.upper().replace(".M.", "M"))
    with suppress(ValueError, ArithmeticError):
        one, other = (_PARSER.parse(text, default, tzinfos=_offset) for default in _DEFAULTS)
        return one if one.isoformat() == other.isoformat() else None
    return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError("A name such as CST or IST stands for several zones.")
    return seconds or 0
