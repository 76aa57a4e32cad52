"""One form for texts that read the same, and a bound on how much of them is read."""

import re
import unicodedata

READ_LIMIT = 8000
UNICODE_LIMIT = 100_000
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


def normalised(text: str) -> str:
    if not text.isascii():
        if len(text) <= UNICODE_LIMIT:
            text = unicodedata.normalize("NFC", _MARKS.sub("\\g<0>\u200b", text))
        for plain, variants in _PLAIN_FORMS.items():
            for variant in variants:
                text = text.replace(variant, plain)
    return "\n".join(map(str.rstrip, text.splitlines())).strip()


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
