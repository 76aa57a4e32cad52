"""Workbooks: choosing a sheet, and reading it as a table."""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from feedback.transfer.reading import tables
from feedback.transfer.reading.rows import BadRow, Knows, Place, Row, Unreadable

#: Of a zip archive (.xlsx, .xlsb, .ods), and of a compound file (.xls).
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_TOO_LARGE = (
    "The workbook is too large, or has a stray cell far outside its table. Save its sheet as CSV."
)


class Workbook:
    def __init__(self, stream: BinaryIO, knows: Knows, wanted: str | None) -> None:
        stream.seek(0)
        command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_cells.py"))]
        done = subprocess.run(command, input=stream.read(), capture_output=True)  # noqa: S603
        if done.returncode:
            raise Unreadable(done.stdout.decode() if done.returncode == 2 else _TOO_LARGE)
        parts = (part.partition(b"\n") for part in done.stdout.split(b"\f")[1:])
        sheets = {json.loads(name): rows for name, _, rows in parts}
        found = {
            name: tables.find_header(islice(_cells(rows), tables.ROWS_SEARCHED), knows)
            for name, rows in sheets.items()
        }
        headers = {name: header for name, header in found.items() if header}
        if not headers:
            raise Unreadable(f"The workbook {tables.NO_HEADER}")
        self.sheets = list(headers)
        likely = [name for name in headers if headers[name].is_known] or self.sheets
        if wanted not in headers and (wanted or len(likely) > 1):
            lack = f"There is no table on a sheet named {wanted!r}. " if wanted else ""
            cause = f"{lack}Choose one of the workbook's sheets: {', '.join(self.sheets[:50])}."
            raise Unreadable(cause, option="sheet", sheets=self.sheets)
        self.chosen = wanted or likely[0]
        self.header, self._rows = headers[self.chosen], sheets[self.chosen]

    def rows(self) -> Iterator[Row | BadRow]:
        below = islice(_cells(self._rows), self.header.line, None)
        return tables.rows_under(self.header, ((Place(n, unit="row"), row) for n, row in below))


def _cells(rows: bytes) -> Iterator[tuple[int, list[Any]]]:
    return enumerate(map(json.loads, io.BytesIO(rows)), 1)
