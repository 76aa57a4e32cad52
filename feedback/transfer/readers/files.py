"""A text file or a workbook. Its format is told from its content, and never from its name."""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import chardet

from feedback.transfer.readers import documents, tables
from feedback.transfer.readers.rows import (
    BadRow,
    FileRow,
    ImportOptions,
    KnowsColumns,
    RowPlace,
    UnreadableFile,
)

#: The first bytes of a zip archive (.xlsx, .xlsb, .ods), and of a compound file (.xls).
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_TOO_LARGE = (
    "The workbook is too large, or has a stray cell far outside its table. Save its sheet as CSV."
)

_BLOCK = 1 << 16
_SAMPLE = 1 << 24


class Workbook:
    def __init__(self, stream: BinaryIO, knows: KnowsColumns, wanted: str | None) -> None:
        stream.seek(0)
        command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_cells.py"))]
        done = subprocess.run(command, input=stream.read(), capture_output=True)  # noqa: S603
        if done.returncode:
            raise UnreadableFile(done.stdout.decode() if done.returncode == 2 else _TOO_LARGE)
        parts = (part.partition(b"\n") for part in done.stdout.split(b"\f")[1:])
        sheets = {json.loads(name): rows for name, _, rows in parts}
        found = {
            name: tables.find_header(islice(_cells(rows), tables.ROWS_SEARCHED), knows)
            for name, rows in sheets.items()
        }
        headers = {name: header for name, header in found.items() if header}
        if not headers:
            raise UnreadableFile(f"The workbook {tables.NO_HEADER}")
        self.sheets = list(headers)
        likely = [name for name in headers if headers[name].is_known] or self.sheets
        if wanted not in headers and (wanted or len(likely) > 1):
            lack = f"There is no table on a sheet named {wanted!r}. " if wanted else ""
            cause = f"{lack}Choose one of the workbook's sheets: {', '.join(self.sheets[:50])}."
            raise UnreadableFile(cause, option="sheet", sheets=self.sheets)
        self.chosen = wanted or likely[0]
        self.header, self._rows = headers[self.chosen], sheets[self.chosen]

    def rows(self) -> Iterator[FileRow | BadRow]:
        below = islice(_cells(self._rows), self.header.line, None)
        return tables.rows_under(self.header, ((RowPlace(n, unit="row"), row) for n, row in below))


def _cells(rows: bytes) -> Iterator[tuple[int, list[Any]]]:
    return enumerate(map(json.loads, io.BytesIO(rows)), 1)


class ImportFile:
    """A file whose rows can be read more than once."""

    def __init__(self, stream: BinaryIO, knows: KnowsColumns, options: ImportOptions) -> None:
        self._stream, self._knows = stream, knows
        self.header: tables.Header | None = None
        self.workbook: Workbook | None = None
        stream.seek(0)
        if stream.read(4) in _SIGNATURES:
            self.workbook = Workbook(stream, knows, options.sheet)
            self.header = self.workbook.header
            self.description = f"the sheet {self.workbook.chosen!r} of a workbook"
        else:
            named = options.encoding
            self._encoding, is_guess = (named, False) if named else _encoding_of(stream)
            self._format = self._tell_format()
            self.description = f"{self._format} in {self._encoding}{' (a guess)' * is_guess}"

    def rows(self) -> Iterator[FileRow | BadRow]:
        if self.workbook:
            yield from self.workbook.rows()
            return
        with self._text() as text:
            if self.header:
                yield from tables.text_rows(text, self.header)
            elif self._format == "JSON Lines":
                yield from documents.line_rows(text, self._knows)
            else:
                yield from documents.JsonDocument(text, self._knows).rows()

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        """The text after any byte-order mark. A byte that cannot be decoded spoils only its row."""
        self._stream.seek(0)
        newline = "" if self.header else None
        text = io.TextIOWrapper(self._stream, self._encoding, "surrogateescape", newline)
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            cause = f"The file is cut short, or is not in {self._encoding}. Name its encoding."
            raise UnreadableFile(cause, option="encoding") from None
        finally:
            if not self._stream.closed:
                text.detach()

    def _tell_format(self) -> str:
        with self._text() as text:
            start = text.read(_BLOCK)
        if not start.strip():
            raise UnreadableFile("The file is empty.")
        with self._text() as text:
            is_lines = documents.is_json_lines(text)
        if documents.starts_as_json(start):
            return "JSON Lines" if is_lines else "JSON"
        with self._text() as text:
            header = tables.text_header(text, self._knows)
        if is_lines and not (header and header.is_known):
            return "JSON Lines"
        if header is None:
            raise UnreadableFile(f"The file {tables.NO_HEADER}")
        self.header = header
        return "TSV" if header.delimiter == "\t" else "CSV"


def _encoding_of(stream: BinaryIO) -> tuple[str, bool]:
    """Returns the encoding, and whether it is only a guess."""
    stream.seek(0)
    found = chardet.detect(
        stream.read(_SAMPLE + 1),  # The last byte tells chardet that the file goes on.
        max_bytes=_SAMPLE,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise UnreadableFile(
            "The file is neither text nor a workbook. If it is compressed, unpack it. "
            "If it is text, name its encoding, such as utf-8.",
            option="encoding",
        )
    return found["encoding"], found["confidence"] < 0.5
