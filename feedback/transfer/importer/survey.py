"""A first pass over the whole file, so that any question is asked before a row is stored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, BinaryIO

from feedback.client.errors import Invalid
from feedback.transfer.importer.origins import LANGFUSE, LANGSMITH, Origin, RowDraft
from feedback.transfer.importer.sheets import DESK, KEYWORDS, MappedSheet, guess_mapping
from feedback.transfer.readers.fields import RowFields
from feedback.transfer.readers.files import ImportFile
from feedback.transfer.readers.formats import NumberAndDateFormats, may_be_doubtful
from feedback.transfer.readers.rows import (
    BadRow,
    FileRow,
    ImportOptions,
    RowPlace,
    UnreadableFile,
    plain_name,
)

_ROWS_BETWEEN_REPORTS = 5000
_MOST_COLUMNS_OFFERED = 200


@dataclass(frozen=True, slots=True)
class ParsedRow:
    place: RowPlace
    origin: str
    draft: RowDraft
    fields: RowFields
    #: If the mapping says that rows have no id, the row as it would be read with the likely id
    #: column.
    with_id: RowDraft | None = None

    def in_its_words(self, error: Invalid) -> str:
        """The error, with the file's own headings in place of the event's field names."""
        faults = [(self._heading(each["field"]), each["cause"]) for each in error.errors]
        return Invalid.fields(faults).detail or error.detail

    def _heading(self, field: str) -> str:
        names = (field, field.removeprefix("execution_context."))
        return next((self.fields.heading(name) for name in names if self.fields.has(name)), field)


class FileSurvey:
    """Raises `UnreadableFile`. `on_progress` is called with the number of rows seen so far."""

    def __init__(
        self,
        stream: BinaryIO,
        options: ImportOptions,
        on_progress: Callable[[int], None] | None = None,
    ) -> None:
        self._options, self._on_progress = options, on_progress
        self._mapped = MappedSheet(options.mapping) if options.mapping else None
        self._file = ImportFile(
            stream, lambda columns: self._origin_of(columns) is not None, options
        )
        header = self._file.header
        delimiter = header.delimiter if header else None
        self._formats = NumberAndDateFormats(options, delimiter=delimiter)
        self._origins: dict[str, Origin] = {}
        self._columns = [cell.strip() for cell in header.cells if cell.strip()] if header else []
        self.rows = 0
        if header and not header.is_known:
            raise self._unmapped()
        first_bad, needs_evidence = None, self._mapped is not None
        for row in self._counted(self._file.rows()):
            self.rows += 1
            if isinstance(row, BadRow):
                first_bad = first_bad or row
                continue
            self._origin(row)
            self._columns = self._columns or list(row.values)
            needs_evidence = needs_evidence or any(map(may_be_doubtful, row.values.values()))
        if self.rows and not self._origins and not header:
            if first_bad and not self._columns:
                raise UnreadableFile(
                    f"No row can be read. On {first_bad.place}: {first_bad.cause}."
                )
            raise self._unmapped()
        for _ in self._counted(self.drafts() if needs_evidence else ()):
            pass
        try:
            self._formats.settle()
        except UnreadableFile as doubt:
            doubt.offer = self.offer
            raise

    @property
    def description(self) -> str:
        """Such as `LangSmith feedback, as CSV in utf-8`."""
        origins = " and ".join(origin.title for origin in self._origins.values()) or "No rows"
        header, unit = self._file.header, "row" if self._file.workbook else "line"
        below = f", with its header on {unit} {header.line}" if header and header.has_title else ""
        return f"{origins}, as {self._file.description}{below}"

    @property
    def offer(self) -> dict[str, Any]:
        """What a person could choose instead: other `sheets`, or another `mapping` of `columns`."""
        workbook, columns = self._file.workbook, self._columns[:_MOST_COLUMNS_OFFERED]
        plain = {plain_name(column): column for column in columns}
        if _known_origin(frozenset(plain)) is DESK:
            mapping = {f"{name}_column": plain[name] for name in ("id", "date") if name in plain}
            mapping |= self._options.mapping
        elif _known_origin(frozenset(plain)) is None or self._mapped:
            mapping = guess_mapping(columns, self._options.mapping)
            mapping |= {name: mapping.get(name, "") for name in KEYWORDS}
        else:
            mapping = {}
        sheets = workbook.sheets if workbook and len(workbook.sheets) > 1 else []
        sheet = workbook and workbook.chosen
        return {"sheets": sheets, "sheet": sheet, "columns": columns, "mapping": mapping}

    def drafts(self) -> Iterator[ParsedRow | BadRow]:
        return (self._read(row) if isinstance(row, FileRow) else row for row in self._file.rows())

    def _counted[Item](self, rows: Iterable[Item]) -> Iterator[Item]:
        for number, row in enumerate(rows, 1):
            yield row
            if self._on_progress and number % _ROWS_BETWEEN_REPORTS == 0:
                self._on_progress(number)

    def _unmapped(self) -> UnreadableFile:
        columns = set(map(plain_name, self._columns))
        cause = "These columns are not the desk's, LangSmith's or Langfuse's. Say what each holds."
        if self._mapped:
            name = next(iter(self._mapped.missing_from(columns)), "")
            cause = f"The file has no column named {name!r}."
            cause = cause if name else "Say which column names what the feedback is about."
        return UnreadableFile(cause, option="target_column", **self.offer)

    def _origin_of(self, columns: Iterable[str]) -> Origin | None:
        if self._mapped:
            origin = self._mapped.origin
            return origin if origin.knows(set(columns)) else None
        return _known_origin(frozenset(columns))

    def _origin(self, row: FileRow) -> Origin | None:
        """Falls back to the other rows' origin, so that the error can name the missing column."""
        if origin := self._origin_of(map(plain_name, row.values)):
            return self._origins.setdefault(origin.name, origin)
        return next(iter(self._origins.values()), None)

    def _read(self, row: FileRow) -> ParsedRow | BadRow:
        if (origin := self._origin(row)) is None:
            return BadRow(row.place, "has none of the columns that the other rows have")
        fields = RowFields(self._mapped.renamed(row) if self._mapped else row, self._formats)
        try:
            draft, sheet = origin.read(fields), self._with_id
            with_id = (
                sheet.origin.read(RowFields(sheet.renamed(row), self._formats)) if sheet else None
            )
        except Invalid as error:
            return BadRow(row.place, error.detail)
        return ParsedRow(row.place, origin.name, draft, fields, with_id)

    @cached_property
    def _with_id(self) -> MappedSheet | None:
        """An earlier try may have stored some rows by their ids, before others clashed."""
        mapping = self._options.mapping
        column = mapping.get("id_column") == "" and guess_mapping(self._columns, {})["id_column"]
        return MappedSheet(mapping | {"id_column": column}) if column else None


@lru_cache(maxsize=64)
def _known_origin(columns: frozenset[str]) -> Origin | None:
    return next((origin for origin in (DESK, LANGSMITH, LANGFUSE) if origin.knows(columns)), None)
