"""Tool arguments as JSON: the prose in them, and the places where two of them differ."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from feedback.domain.edits.text import READ_LIMIT, Tidy, excerpts

_MAX_VALUES = 5000
_MAX_DEPTH = 30
MAX_PATHS = 100
_MAX_STRINGS = 20
_MAX_KEY = 100
_SHORT_STRING = 200
_ABSENT = object()

type Path = tuple[str | int, ...]


class ValueChange(NamedTuple):
    at: Path
    before: Any
    after: Any

    @property
    def path(self) -> str:
        return ".".join(map(str, self.at))


def text_of(value: Any) -> str:
    """The value if it is text, or else the strings within it, with blank lines between them."""
    return _strings(value, _MAX_VALUES)


def _strings(value: Any, limit: int) -> str:
    values = islice(_values(value, _MAX_DEPTH), limit)
    return "\n\n".join(one for one in values if isinstance(one, str) and one)


def _values(value: Any, depth: int) -> Iterator[Any]:
    yield value
    if depth and isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _values(child, depth - 1)


def differences(original: Any, corrected: Any, tidy: Tidy) -> tuple[list[ValueChange], bool]:
    """The values that differ, and whether every value was looked at."""
    pairs = list(islice(_pairs((), original, corrected), _MAX_VALUES + 1))
    found = [pair for pair in pairs[:_MAX_VALUES] if pair and not _is_same(pair, tidy)]
    return found, len(pairs) <= _MAX_VALUES


def changed_texts(changes: list[ValueChange], tidy: Tidy) -> Iterator[tuple[str, str]]:
    """The first changed strings, cut so that together they cost as much to read as one text."""
    share = _MAX_VALUES // MAX_PATHS
    pairs = ((_strings(a, share), _strings(b, share)) for _, a, b in changes[:MAX_PATHS])
    texts = [(tidy(a), tidy(b)) for a, b in islice(filter(any, pairs), _MAX_STRINGS)]
    sizes = [max(len(before), len(after), 1) for before, after in texts]
    for (before, after), size in zip(texts, sizes, strict=True):
        yield excerpts(before, after, max(READ_LIMIT * size // sum(sizes), _SHORT_STRING))


def _pairs(at: Path, before: Any, after: Any) -> Iterator[ValueChange | None]:
    """None stands for an object or array, so that empty ones count towards the limit too."""
    if len(at) < _MAX_DEPTH and isinstance(before, dict) and isinstance(after, dict):
        yield None
        for key in chain(before, (key for key in after if key not in before)):
            step = str(key)[:_MAX_KEY]
            yield from _pairs((*at, step), before.get(key, _ABSENT), after.get(key, _ABSENT))
    elif len(at) < _MAX_DEPTH and isinstance(before, list) and isinstance(after, list):
        yield None
        for index, items in enumerate(_lined_up(before, after)):
            yield from _pairs((*at, index), *items)
    else:
        yield ValueChange(at, before, after)


def _lined_up(before: list[Any], after: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Leaves out a shared ending, so that adding or removing one item does not shift the rest."""
    if len(before) != len(after) and max(len(before), len(after)) <= _MAX_VALUES:
        start = _shared(before, after)
        end = _shared(before[start:][::-1], after[start:][::-1])
        before, after = before[: len(before) - end], after[: len(after) - end]
    return zip_longest(before, after, fillvalue=_ABSENT)


def _shared(one: list[Any], other: list[Any]) -> int:
    unequal = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def _is_same(pair: ValueChange, tidy: Tidy) -> bool:
    _, before, after = pair
    if isinstance(before, str) and isinstance(after, str):
        return before == after or tidy(before) == tidy(after)
    return isinstance(before, bool) == isinstance(after, bool) and bool(before == after)
