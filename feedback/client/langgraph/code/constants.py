"""Writing plain constants as text that is the same in every process and holds no secret."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from types import EllipsisType, MappingProxyType, NoneType
from typing import Any
from uuid import UUID

from feedback.client.masks import MASK, mask_credentials, names_credential

_NUMBERS = (NoneType, EllipsisType, bool, float, complex, Decimal, Fraction, range)
_SCALARS = frozenset((*_NUMBERS, date, datetime, time, timedelta, UUID))
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Matches a key of an unknown format. Leaving out an id by mistake costs less than storing a key's
# digest.
_RANDOM_TEXT = re.compile(r"[\w+/=-]{20,}", re.ASCII)
_LETTER_BY_DIGIT = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_DEEPEST = 8


@lru_cache(maxsize=4096)
def names_secret_text(name: str) -> bool:
    """Text in `API_KEYS` or `TOKEN_PROD` is a secret, though a number in `TOKEN_LIMIT` is not."""
    words = _WORD.findall(name[:100])
    starts = ("_".join(words[:end]) for end in range(1, len(words) + 1))
    return any(names_credential(start.lower().removesuffix("s")) for start in starts)


@lru_cache(maxsize=1024)
def _without_secrets(text: str) -> str:
    def hide(found: re.Match[str]) -> str:
        return MASK if len(_LETTER_BY_DIGIT.findall(found[0])) >= 4 else found[0]

    return _RANDOM_TEXT.sub(hide, mask_credentials(text))


def spell(value: Any, name: str = "", *, containers: bool = False, depth: int = 0) -> str | None:
    """The value as text, or None if it is not plain. `containers` admits lists, sets and dicts."""
    kind = type(value)
    if names_credential(name) or depth > _DEEPEST:
        return None
    if kind in (str, bytes):
        text = value if kind is str else value.decode("latin-1")
        return None if names_secret_text(name) else kind.__name__ + ascii(_without_secrets(text))
    if kind is int:
        return hex(value)  # Python refuses to write a very large one in decimal.
    if kind in _SCALARS:
        return f"{kind.__name__}({value})"
    if kind is re.Pattern:
        return f"pattern({spell(value.pattern, name)}, {value.flags})"
    if issubclass(kind, Enum):
        return f"{value.name}({spell(value.value, str(value.name), depth=depth + 1)})"
    if (members := _members(value, name, containers)) is None:
        return None
    parts = [
        f"{key}:{spell(item, called, containers=containers, depth=depth + 1)}"
        for key, called, item in members
    ]
    return f"({','.join(parts if issubclass(kind, tuple | list) else sorted(parts))})"


def _members(value: Any, name: str, containers: bool) -> Iterable[tuple[Any, str, Any]] | None:
    """Each member's key, the name that says whether it is a secret, and the member."""
    kind = type(value)
    if kind is MappingProxyType or (containers and kind is dict):
        return [
            (spell(key), key if type(key) is str and not names_secret_text(name) else name, item)
            for key, item in value.items()
        ]
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return [(field, field, item) for field, item in zip(value._fields, value, strict=True)]
    if kind in (tuple, frozenset) or (containers and kind in (list, set)):
        return [("", name, item) for item in value]
    return None
