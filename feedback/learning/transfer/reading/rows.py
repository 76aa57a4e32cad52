"""What a file is made of, whichever its format."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from feedback.client.errors import Invalid
from feedback.client.wire import limits

#: In characters. Escapes and indentation can make a row much longer than the item that it holds.
LONGEST_ROW = 8 * limits.MAX_ITEM_BYTES
TOO_LONG = f"is too long: one item may take at most {limits.MAX_ITEM_BYTES} bytes"

#: Whether these columns, as `plain_name` spells them, are those of an origin.
type Knows = Callable[[Iterable[str]], bool]


class Unreadable(Invalid):
    """A fault of the whole file, found before anything is stored."""

    def __init__(self, detail: str, *, option: str | None = None) -> None:
        super().__init__(detail)
        #: The one of `Options` that would settle it.
        self.option = option


@dataclass(frozen=True, slots=True)
class Place:
    line: int
    #: In a JSON array, where one line may hold every row.
    item: int | None = None

    def __str__(self) -> str:
        return f"line {self.line}" + (f", item {self.item}" if self.item else "")


@dataclass(frozen=True, slots=True)
class Row:
    place: Place
    values: dict[str, Any]
    #: Its values are cells: text, whose type has yet to be told.
    is_cells: bool = False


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


def is_aside(line: str) -> bool:
    """Blank, or a code fence that was copied with the text."""
    bare = line.strip().strip("\x1a\ufeff")
    return not bare or bare.startswith("```")
