"""Spans of time as people write them: `90s`, `15m`, `1h 30m`, `2d`."""

import re
from decimal import Decimal
from typing import Any

from django import forms

_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,30})?) ?([dhms]) ?")


def in_words(seconds: float) -> str:
    parts, rest = [], Decimal(repr(seconds))
    for unit, size in _SECONDS_IN.items():
        count, rest = (rest, Decimal()) if size == 1 else divmod(rest, size)
        if count:
            parts.append(f"{count.normalize():f}{unit}")
    return " ".join(parts)


class DurationField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return in_words(value) if isinstance(value, int | float) else value

    def clean(self, value: Any) -> float | None:
        text = super().clean(value).lower()
        if _PART.sub("", text):
            raise forms.ValidationError("Write this like 90s, 15m, 1h 30m or 2d.")
        spans = [Decimal(count) * _SECONDS_IN[unit] for count, unit in _PART.findall(text)]
        return float(sum(spans)) if spans else None
