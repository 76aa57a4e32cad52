"""Dates and times, between their ISO form and what a browser's date and time fields hold."""

import re
from datetime import date, datetime, time
from typing import Any

_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"(?P<clock>\d\d:\d\d)(?:(?P<seconds>:\d\d)(?:\.\d+)?)?(?P<zone>Z|[+-]\d\d:\d\d)?"
#: The patterns, by JSON Schema's `format`.
_PATTERNS = {
    "date": re.compile(f"(?P<day>{_DAY})", re.ASCII),
    "date-time": re.compile(f"(?P<day>{_DAY})[T ]{_CLOCK}", re.ASCII),
    "time": re.compile(_CLOCK, re.ASCII),
}
_TYPES: dict[str, type[date] | type[time]] = {"date": date, "date-time": datetime, "time": time}

INPUT_TYPES = {"date": "date", "date-time": "datetime-local", "time": "time"}
ADVICE = {
    "date": "Type a date as year-month-day, such as 2026-12-31.",
    "date-time": "Type a date and a time, such as 2026-12-31 14:30.",
    "time": "Type a time, such as 14:30.",
}


def _parts(kind: str, text: Any) -> dict[str, str]:
    """Empty unless the text is a real date or time of that kind."""
    if not isinstance(text, str) or not (match := _PATTERNS[kind].fullmatch(text)):
        return {}
    try:
        _TYPES[kind].fromisoformat(text)
    except ValueError:
        return {}
    return {name: part for name, part in match.groupdict().items() if part}


def is_moment(kind: str, value: Any) -> bool:
    return bool(_parts(kind, value))


def as_shown(kind: str, text: str) -> str:
    """The text as a browser would post it: no zone, no fraction, and no seconds that are zero."""
    if not (parts := _parts(kind, text)):
        return text
    clock = parts.get("clock", "") + parts.get("seconds", "").removeprefix(":00")
    return "T".join(filter(None, (parts.get("day"), clock)))


def zone_of(kind: str, initial: Any) -> str:
    """A browser's field has no zone, so an edit keeps the initial one. A new value is in UTC."""
    if parts := _parts(kind, initial):
        return parts.get("zone", "")
    return "Z" if kind == "date-time" else ""


def has_zone(kind: str, text: str) -> bool:
    return "zone" in _parts(kind, text)


def as_sent(kind: str, text: str, zone: str) -> str | None:
    if not (parts := _parts(kind, text)):
        return None
    if kind == "date":
        return parts["day"]
    clock = parts["clock"] + parts.get("seconds", ":00") + parts.get("zone", zone)
    return "T".join(filter(None, (parts.get("day"), clock)))
