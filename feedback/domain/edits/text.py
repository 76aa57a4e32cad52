"""One form for texts that read the same, and a bound on how much of them is read."""

import re
import unicodedata
from collections.abc import Callable

READ_LIMIT = 6000
TIDY_LIMIT = 30_000
_CONTEXT = 400
_PLAIN_FORMS = {
    "'": "\u2018\u2019\u201a\u201b\u02bc",
    '"': "\u201c\u201d\u201e\u201f",
    " ": "\u00a0\u202f\u2009",
    "...": "\u2026",
    "": "\u200b\ufeff\u00ad",
}
# Putting a run of combining marks in order takes quadratic time, so an endless one is broken up.
_MARKS = re.compile(r"[^\w\s\x00-\x7f]{30}")


type Tidy = Callable[[str], str]


def tidier_for(before: str, after: str) -> Tidy:
    """One for both sides, so that tidying itself never makes them differ."""
    return normalised if max(len(before), len(after)) <= TIDY_LIMIT else _roughly_normalised


def normalised(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _MARKS.sub("\\g<0>\u200b", text))
    return "\n".join(map(str.rstrip, _plain(text).splitlines())).strip()


def _roughly_normalised(text: str) -> str:
    return _plain(text).replace("\r\n", "\n").strip()


def _plain(text: str) -> str:
    if not text.isascii():
        for plain, variants in _PLAIN_FORMS.items():
            for variant in variants:
                text = text.replace(variant, plain)
    return text


def excerpts(before: str, after: str, limit: int = READ_LIMIT) -> tuple[str, str]:
    """Both texts whole, or, of long ones, the two ends of the stretch in which they differ."""
    if max(len(before), len(after)) <= limit:
        return before, after
    start = max(_shared_start(before, after) - _CONTEXT, 0)
    before, after = before[start:], after[start:]
    end = max(_shared_start(before[::-1], after[::-1]) - _CONTEXT, 0)
    return _ends(before[: len(before) - end], limit), _ends(after[: len(after) - end], limit)


def _shared_start(one: str, other: str) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _ends(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit * 3 // 4]}\n\n{text[-(limit // 4) :]}"
