"""A file, whose format is told by what is in it and never by its name."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, TextIO

from feedback.learning.transfer.reading import documents, tables
from feedback.learning.transfer.reading.encodings import as_text, encoding_of
from feedback.learning.transfer.reading.rows import BadRow, Knows, Row, Unreadable

UNKNOWN_COLUMNS = (
    "It needs source, category, target_type and target_id, or the columns of "
    "LangSmith's feedback (key, run_id, score) or of Langfuse's scores (name, traceId, value)."
)


class File:
    """It can be read more than once."""

    def __init__(self, stream: BinaryIO, knows: Knows, *, encoding: str | None = None) -> None:
        self._stream, self._knows = stream, knows
        self.encoding = encoding_of(stream, encoding)
        self.header: tables.Header | None = None
        self.format = self._tell_format()

    def rows(self) -> Iterator[Row | BadRow]:
        with self._text() as text:
            if self.header:
                yield from tables.table_rows(text, self.header)
            elif self.format == "JSON Lines":
                yield from documents.line_rows(text, self._knows)
            else:
                yield from documents.document_rows(text, self._knows)

    def _text(self) -> AbstractContextManager[TextIO]:
        return as_text(self._stream, self.encoding, keeps_line_ends=self.header is not None)

    def _tell_format(self) -> str:
        with self._text() as text:
            is_json = documents.starts_as_json(text)
        with self._text() as text:
            if is_json:
                return "JSON Lines" if documents.is_json_lines(text) else "JSON"
            self.header = tables.find_header(text, self._knows)
        if self.header:
            return "TSV" if self.header.delimiter == "\t" else "CSV"
        with self._text() as text:
            if documents.is_json_lines(text):
                return "JSON Lines"
        with self._text() as text:
            if not text.read(4096).strip():
                raise Unreadable("The file is empty.")
        raise Unreadable(f"The file has no header with known columns. {UNKNOWN_COLUMNS}")
