"""A file, whose format is told by what is in it and never by its name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

import chardet

from feedback.transfer.options import Options
from feedback.transfer.reading import documents, tables, workbooks
from feedback.transfer.reading.rows import BadRow, Knows, Row, Unreadable

_BLOCK = 1 << 16
_SAMPLE = 1 << 24


class File:
    """It can be read more than once."""

    def __init__(self, stream: BinaryIO, knows: Knows, options: Options) -> None:
        self._stream, self._knows = stream, knows
        self.header: tables.Header | None = None
        self.workbook: workbooks.Workbook | None = None
        stream.seek(0)
        if stream.read(4) in workbooks.SIGNATURES:
            self.workbook = workbooks.Workbook(stream, knows, options.sheet)
            self.header = self.workbook.header
            self.description = f"the sheet {self.workbook.chosen!r} of a workbook"
        else:
            named = options.encoding
            self._encoding, is_guess = (named, False) if named else _encoding_of(stream)
            self._format = self._tell_format()
            self.description = f"{self._format} in {self._encoding}{' (a guess)' * is_guess}"

    def rows(self) -> Iterator[Row | BadRow]:
        if self.workbook:
            yield from self.workbook.rows()
            return
        with self._text() as text:
            if self.header:
                yield from tables.text_rows(text, self.header)
            elif self._format == "JSON Lines":
                yield from documents.line_rows(text, self._knows)
            else:
                yield from documents.Document(text, self._knows).rows()

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        """From its start, past any byte-order mark. A byte that is no text spoils only its row."""
        self._stream.seek(0)
        newline = "" if self.header else None
        text = io.TextIOWrapper(self._stream, self._encoding, "surrogateescape", newline)
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            cause = f"The file is cut short, or is not in {self._encoding}. Name its encoding."
            raise Unreadable(cause, option="encoding") from None
        finally:
            if not self._stream.closed:
                text.detach()

    def _tell_format(self) -> str:
        with self._text() as text:
            start = text.read(_BLOCK)
        if not start.strip():
            raise Unreadable("The file is empty.")
        with self._text() as text:
            is_lines = documents.is_json_lines(text)
        if documents.starts_as_json(start):
            return "JSON Lines" if is_lines else "JSON"
        with self._text() as text:
            header = tables.text_header(text, self._knows)
        if is_lines and not (header and header.is_known):
            return "JSON Lines"
        if header is None:
            raise Unreadable(f"The file {tables.NO_HEADER}")
        self.header = header
        return "TSV" if header.delimiter == "\t" else "CSV"


def _encoding_of(stream: BinaryIO) -> tuple[str, bool]:
    """With whether it is only a guess."""
    stream.seek(0)
    found = chardet.detect(
        stream.read(_SAMPLE + 1),  # The last byte tells chardet that the file goes on.
        max_bytes=_SAMPLE,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise Unreadable(
            "The file is neither text nor a workbook. If it is compressed, unpack it. "
            "If it is text, name its encoding, such as utf-8.",
            option="encoding",
        )
    return found["encoding"], found["confidence"] < 0.5
