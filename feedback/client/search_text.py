"""The text that a search looks in. The desk and `FakeDesk` share it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from feedback.client.dialects import Question, detect

# Accents, the optional vowel points of Hebrew and Arabic, and characters that show as nothing.
# Other marks stay: in Hindi or Japanese they make another word.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f"
    "\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
#: Unicode does not decompose these.
_PLAIN = {
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ħ": "h",
    "\u0131": "i",
    "æ": "ae",
    "œ": "oe",
    "\u2018": "'",
    "\u2019": "'",
    "“": '"',
    "”": '"',
    "\u2010": "-",
    "\u2013": "-",
}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")
_QUOTED = re.compile("[\"'\u201c\u201e\u2018](\\s*\\S.*)[\"'\u201c\u201d\u2019]")


def unquoted(typed: str) -> str:
    """Strip outer quotes. People quote a phrase, or copy an id from JSON with its quotes."""
    quoted = _QUOTED.fullmatch(typed.strip())
    return quoted[1].strip() if quoted else typed


def folded(text: str) -> str:
    """The text without case, accents or outer spaces, and with each run of spaces as one space."""
    if not text.isascii():
        bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
        text = unicodedata.normalize("NFC", _NOT_PLAIN.sub(lambda m: _PLAIN[m[0]], bare))
    return " ".join(text.lower().replace("\0", " ").split())


def text_of(*values: Any) -> str:
    """One folded line for each value, so that no phrase runs from one value into the next."""
    lines = (folded(line) for value in values for line in _lines(value))
    return "\n".join(dict.fromkeys(filter(None, lines)))


def text_of_event(payload: dict[str, Any], resolution: Any, is_request: bool) -> str:
    return text_of(question_in(payload) if is_request else payload, resolution)


def question_in(payload: dict[str, Any]) -> list[Any]:
    """What a reviewer is shown of a request's payload, without its dialect's wrapper."""
    items = detect(Question(payload.get("prompt"))).items
    calls = [[item.name, item.description, item.args] for item in items if item.name is not None]
    return [payload.get("title"), calls or payload.get("prompt")]


def _lines(value: Any, label: str = "") -> Iterator[str]:
    """A field reads as it does on a page: its name, and then its value."""
    if isinstance(value, dict):
        yield label
        for name, each in value.items():
            yield from _lines(each, name)
    elif isinstance(value, list):
        yield label
        for each in value:
            yield from _lines(each)
    else:
        yield label if value is None else f"{label} {value}"
