"""Dates and times. One with no zone is in UTC."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any, Literal

type Order = Literal["day-first", "month-first"]

ORDERS: tuple[Order, ...] = ("day-first", "month-first")

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = re.compile(
    r"(?:,? (?:at )?|t)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?P<zone>[-+]\d\d(?::?\d\d)?)?(?: utc)?$"
)
_IN_FIGURES = re.compile(r"(\d\d?)(?P<mark>[-/.]) ?(\d\d?)(?P=mark) ?(\d{4}|\d\d)")
_UNMISTAKABLE = [
    re.compile(_WEEKDAY + shape)
    for shape in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th)?[- ](?P<month>[a-z]{3,9})\.?,?[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]
_SINCE_1970 = re.compile(r"\d{10}(\.\d+)?|\d{13}(\.0)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]|$)")


def readings(value: Any, pattern: str | None = None) -> dict[Order, datetime]:
    """The moment that a value is in each order that it fits. A `pattern` is for `strptime`."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)[:100]).split())
    with suppress(ValueError):
        if pattern:
            return _either_way(datetime.strptime(text, pattern))  # noqa: DTZ007
    with suppress(ValueError):
        if _ISO.match(text):
            return _either_way(datetime.fromisoformat(text))
    if _SINCE_1970.fullmatch(text):
        seconds = float(text) / (1000 if float(text) >= 1e12 else 1)
        return _either_way(datetime.fromtimestamp(seconds, UTC))
    try:
        return {} if pattern else _spelled(text.lower())
    except ValueError:
        return {}


def _either_way(moment: datetime) -> dict[Order, datetime]:
    return dict.fromkeys(ORDERS, _zoned(moment))


def _zoned(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _spelled(text: str) -> dict[Order, datetime]:
    clock = _CLOCK.search(text)
    at, days = (_time(clock), _days(text[: clock.start()])) if clock else (time(), _days(text))
    return {order: _zoned(datetime.combine(day, at)) for order, day in days.items()}


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    return time.fromisoformat(f"{hour:02}{clock['rest']}{clock['zone'] or ''}")


def _days(text: str) -> dict[Order, date]:
    for shape in _UNMISTAKABLE:
        if found := shape.fullmatch(text):
            return dict.fromkeys(ORDERS, _day(found["year"], found["month"], found["day"]))
    days = {}
    if figures := _IN_FIGURES.fullmatch(text):
        first, _, second, year = figures.groups()
        for order, (day, month) in zip(ORDERS, [(first, second), (second, first)], strict=True):
            with suppress(ValueError):
                days[order] = _day(year, month, day)
    return days


def _day(year: str, month: str, day: str) -> date:
    named = (n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(month))
    number = int(month) if month.isdigit() else next(named, 0)
    return date(int(year) + (2000 if len(year) == 2 else 0), number, int(day))
