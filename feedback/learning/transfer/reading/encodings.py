"""Telling a file's encoding, and asking where a guess could be wrong."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from feedback.learning.transfer.reading.rows import Unreadable

WESTERN = "windows-1252"

_BLOCK = 1 << 16
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive. Save its sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save its sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"PAR1": "in Parquet format. Export it as CSV or JSON Lines",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile("[^\0-\x7f]")
# What other code pages look like when they are read as Windows-1252.
_NOT_WESTERN = re.compile(
    r"""(?x)
      [\udc80-\udcff¤¦¨¬¯¸ˆ˜ƒ†‡]
    | [À-ÿ]{4} | [^\0-\x7f]{5} | (?<![A-Za-z\x80-\uffff])[À-ÿ]{3}(?![A-Za-z])
    | [a-z][À-ÖØ-ÞŠŒŽŸ] | [A-Za-z][¡-¬¯±-³µ¶¸¹¼-¿‚„‰‹›×÷][a-z] | [À-ÿ][¡-§±¶¼-¾]
    """  # noqa: RUF001
)


def _mark_undecoded(error: UnicodeError) -> tuple[str, int]:
    """A byte that is no text spoils its own row, and no other."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return "\udcff", error.end


codecs.register_error("transfer.mark", _mark_undecoded)


def has_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


@contextmanager
def as_text(file: BinaryIO, encoding: str, *, keeps_line_ends: bool = False) -> Iterator[TextIO]:
    """From its start, past any byte-order mark. The file stays open."""
    file.seek(0)
    text = io.TextIOWrapper(
        file, encoding, "transfer.mark", newline="" if keeps_line_ends else None
    )
    try:
        if text.read(1) != "\ufeff":
            text.seek(0)
        yield text
    finally:
        if not file.closed:
            text.detach()


def encoding_of(file: BinaryIO, given: str | None = None) -> str:
    file.seek(0)
    start = file.read(1024)
    for magic, what in _NOT_TEXT.items():
        if start.startswith(magic):
            raise Unreadable(f"The file is {what}.")
    marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    return marked or given or _wide(start) or ("utf-8" if _is_utf8(file) else _legacy(file))


def _wide(start: bytes) -> str | None:
    """UTF-16 with no mark: a header is ASCII, so every other byte is zero."""
    for name, half in (("utf-16-le", start[1:40:2]), ("utf-16-be", start[0:40:2])):
        if len(half) > 1 and not any(half):
            return name
    return None


def _is_utf8(file: BinaryIO) -> bool:
    """A few broken bytes among sound characters are damage, not another encoding."""
    beyond = broken = 0
    with as_text(file, "utf-8") as text:
        while block := text.read(_BLOCK):
            if not block.isascii():
                beyond += len(_BEYOND_ASCII.findall(block))
                broken += block.count("\udcff")
    return 4 * broken <= beyond


def _legacy(file: BinaryIO) -> str:
    number = 1
    with as_text(file, WESTERN) as text:
        while line := text.readline(_BLOCK):
            if not line.isascii() and _NOT_WESTERN.search(line):
                raise Unreadable(
                    f"Line {number} is neither UTF-8 nor Western European text. Save the file as "
                    "UTF-8, or name its encoding, such as cp1251, cp1250, shift_jis or gbk.",
                    option="encoding",
                )
            number += line.endswith("\n")
    return WESTERN
