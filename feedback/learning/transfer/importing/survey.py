"""A first reading of the whole file, so that whatever is in doubt is asked before any is stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from feedback.client.errors import Invalid
from feedback.learning.transfer.origins import Origin, is_known, origin_of
from feedback.learning.transfer.origins.drafts import Draft
from feedback.learning.transfer.reading.customs import Customs, Options, may_be_doubtful
from feedback.learning.transfer.reading.fields import Fields
from feedback.learning.transfer.reading.files import UNKNOWN_COLUMNS, File
from feedback.learning.transfer.reading.rows import BadRow, Place, Row, Unreadable, plain_name

_ROWS_BETWEEN_NEWS = 5000
_UNKNOWN = f"has no known columns. {UNKNOWN_COLUMNS}"


@dataclass(frozen=True, slots=True)
class Found:
    place: Place
    origin: str
    draft: Draft


class Survey:
    """Raises `Unreadable`. `on_progress` hears how many rows have been seen so far."""

    def __init__(
        self, stream: BinaryIO, options: Options, on_progress: Callable[[int], None] | None = None
    ) -> None:
        self._file = File(stream, is_known, encoding=options.encoding)
        header = self._file.header
        self._customs = Customs(options, delimiter=header.delimiter if header else None)
        self._origins: dict[str, Origin] = {}
        self.rows = 0
        first, needs_evidence = None, False
        for row in self._file.rows():
            self.rows += 1
            first = first or row
            if isinstance(row, Row):
                self._origin(row)
                needs_evidence = needs_evidence or any(map(may_be_doubtful, row.values.values()))
            if on_progress and self.rows % _ROWS_BETWEEN_NEWS == 0:
                on_progress(self.rows)
        if first and not self._origins and not header:
            cause = first.cause if isinstance(first, BadRow) else _UNKNOWN
            raise Unreadable(f"No row can be read. On {first.place}: {cause}")
        for number, _ in enumerate(self.drafts() if needs_evidence else (), 1):
            if on_progress and number % _ROWS_BETWEEN_NEWS == 0:
                on_progress(number)
        self._customs.settle()

    @property
    def description(self) -> str:
        """Such as `LangSmith feedback, as CSV in utf-8`."""
        origins = " and ".join(origin.TITLE for origin in self._origins.values()) or "No rows"
        header = self._file.header
        below = f", with its header on line {header.line}" if header and header.titles else ""
        return f"{origins}, as {self._file.format} in {self._file.encoding}{below}"

    def drafts(self) -> Iterator[Found | BadRow]:
        return (self._read(row) if isinstance(row, Row) else row for row in self._file.rows())

    def _origin(self, row: Row) -> Origin | None:
        """A row that lacks a column is told which, by the origin of the others."""
        if origin := origin_of(map(plain_name, row.values)):
            return self._origins.setdefault(origin.NAME, origin)
        return next(iter(self._origins.values()), None)

    def _read(self, row: Row) -> Found | BadRow:
        if (origin := self._origin(row)) is None:
            return BadRow(row.place, _UNKNOWN)
        try:
            return Found(row.place, origin.NAME, origin.read(Fields(row, self._customs)))
        except Invalid as error:
            return BadRow(row.place, error.detail)
