"""What a file is made of, whichever its format."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TextIO

from feedback.client.errors import Invalid
from feedback.client.wire import limits

#: In characters. Escapes and indentation can make a row much longer than the item that it holds.
LONGEST_ROW = 8 * limits.MAX_ITEM_BYTES
TOO_LONG = f"is too long: a row may take at most {limits.MAX_ITEM_BYTES / 2**20:.3g} MB"
NOT_TEXT = "holds bytes that are not text in the file's encoding"

_UNDECODED = re.compile("[\udc80-\udcff]")

#: Whether these columns, as `plain_name` spells them, are those of an origin.
type Knows = Callable[[Iterable[str]], bool]


class Unreadable(Invalid):
    """A fault of the whole file, found before anything is stored."""

    def __init__(self, detail: str, *, option: str | None = None, **offer: Any) -> None:
        super().__init__(detail)
        #: The one of `Options` that would settle it.
        self.option = option
        #: What there is to choose from: `sheets`, or `columns` with a guessed `mapping`.
        self.offer = offer


@dataclass(frozen=True, slots=True)
class Place:
    line: int
    #: In a JSON array, where one line may hold every row.
    item: int | None = None
    #: A workbook has rows.
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.unit} {self.line}" + (f", item {self.item}" if self.item else "")


@dataclass(frozen=True, slots=True)
class Row:
    place: Place
    values: dict[str, Any]
    #: Its values are cells: mostly text, whose type has yet to be told.
    is_cells: bool = False
    #: Its columns as the file spells them, by their names in `values`.
    headings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class BadRow:
    place: Place
    cause: str


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The same for `traceId`, `trace_id` and `Trace ID`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=4096)
def snake_name(name: str) -> str:
    """Words stay apart, since redaction knows a credential by the last word of its name."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", unicodedata.normalize("NFC", name).strip())
    return re.sub(r"[\s_-]+", "_", words).lower()


def has_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def numbered_lines(text: TextIO, longest: int = LONGEST_ROW) -> Iterator[tuple[int, str | None]]:
    """A line that is too long comes as None, and is never in memory whole."""
    for number, line in enumerate(iter(lambda: text.readline(longest), ""), 1):
        rest = line
        while len(rest) == longest and not rest.endswith(("\n", "\r")):
            rest = text.readline(longest)
        yield number, line if rest is line else None


def is_aside(line: str | None) -> bool:
    """Blank, or a code fence that was copied with the text."""
    return line is not None and line.strip().strip("\x1a\ufeff")[:3] in {"", "```"}
