"""What the readers of all formats share: options, rows and cells. It loads no heavy library."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, TextIO

from pydantic import AfterValidator, Field

from feedback.client.documents import compact
from feedback.client.errors import Invalid
from feedback.client.wire import limits
from feedback.client.wire.base import Identifier, Text, Wire

#: A length in characters. Escapes and indentation can make a row much longer than its item.
LONGEST_ROW = 8 * limits.MAX_ITEM_BYTES
TOO_LONG = f"is too long: a row may take at most {limits.MAX_ITEM_BYTES / 2**20:.3g} MB"
NOT_TEXT = "holds bytes that are not text in the file's encoding"

_UNDECODED = re.compile("[\udc80-\udcff]")

#: Whether these columns, as `plain_name` spells them, are those of an origin.
type KnowsColumns = Callable[[Iterable[str]], bool]

type Order = Literal["day-first", "month-first"]

ORDERS: tuple[Order, ...] = ("day-first", "month-first")

#: Parts of a payload that an export gives columns of their own.
PAYLOAD_COLUMNS = ("score", "comment")

# Where lists are split at semicolons or tabs, what follows one of them starts a cell too.
_RUNNABLE = re.compile("(^|[;\t])(?=[\\s\"]*+[-=+@\uff1d\uff0b\uff0d\uff20]|')|^(?=\\s)")
_GUARD = re.compile("(^|[;\t])'")


class UnreadableFile(Invalid):
    """A fault of the whole file, found before anything is stored."""

    def __init__(self, detail: str, *, option: str | None = None, **offer: Any) -> None:
        super().__init__(detail)
        #: The field of `ImportOptions` that would fix it.
        self.option = option
        #: What there is to choose from: `sheets`, or `columns` with a guessed `mapping`.
        self.offer = offer


@dataclass(frozen=True, slots=True)
class RowPlace:
    line: int
    #: The row's number in a JSON array, where one line may hold every row.
    item: int | None = None
    #: `row` in a workbook.
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.unit} {self.line}" + (f", item {self.item}" if self.item else "")


@dataclass(frozen=True, slots=True)
class FileRow:
    place: RowPlace
    values: dict[str, Any]
    #: The values are a table's cells: mostly text, whose types are not yet known.
    is_cells: bool = False
    #: The columns as the file spells them, by their names in `values`.
    headings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class BadRow:
    place: RowPlace
    cause: str


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """The same for `traceId`, `trace_id` and `Trace ID`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=4096)
def snake_name(name: str) -> str:
    """Keeps words apart, because redaction recognises a credential by the last word of its name."""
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
    """Whether a line is blank, or is a code fence that was copied with the text."""
    return line is not None and line.strip().strip("\x1a\ufeff")[:3] in {"", "```"}


def _check_date_format(text: str) -> str:
    if text in ORDERS:
        return text
    sample = datetime.fromisoformat("2026-11-23T04:05:06+00:00")
    try:
        if datetime.strptime(sample.strftime(text), text).date() == sample.date():  # noqa: DTZ007
            return text
    except Exception:  # noqa: S110 (a repeated directive raises the regular expression's error)
        pass
    raise ValueError("must be day-first, month-first, or a pattern such as %d/%m/%Y %H:%M")


def _check_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(b"\xff\xfe\0\0"), name, "surrogateescape").read()
    except (LookupError, ValueError):
        raise ValueError("must name an encoding, such as utf-8, cp1251 or shift_jis") from None
    return name


class ColumnMapping(Wire):
    """Which column holds what. Empty text means that no column does."""

    target_column: Text | None = Field(None, description="names what each row is about")
    score_column: Text | None = Field(None, description="holds the score")
    comment_column: Text | None = Field(None, description="holds the comment")
    date_column: Text | None = Field(None, description="says when the feedback was given")
    id_column: Text | None = Field(None, description="tells a row from every other")
    subject_column: Text | None = Field(None, description="names the customer, for erasure")
    target_type: Identifier | None = Field(None, description="for every row, such as run or ticket")
    source: Identifier | None = Field(None, description="for every row, such as evaluator")
    category: Identifier | None = Field(None, description="for every row, such as quality")


class ImportOptions(ColumnMapping):
    """How to read a file. Each option is a flag of the command, and a field in the console."""

    sheet: Identifier | None = None
    date_format: Annotated[Identifier, AfterValidator(_check_date_format)] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: Annotated[Identifier, AfterValidator(_check_encoding)] | None = None

    @property
    def mapping(self) -> dict[str, str]:
        return self.model_dump(include=set(ColumnMapping.model_fields), exclude_none=True)


def cell_for(value: Any) -> str:
    """A value as a cell. A number is not guarded, or a spreadsheet could not add it up."""
    if isinstance(value, int | float):
        return compact(value)
    return "" if value is None else guarded(value if isinstance(value, str) else compact(value))


def guarded(cell: str) -> str:
    """Adds an apostrophe wherever a spreadsheet would run a formula. `unguarded` removes it."""
    return _RUNNABLE.sub(r"\1'", cell)


def unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell
