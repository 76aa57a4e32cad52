"""A program that prints each visible sheet of a workbook: a form feed, its name, then its rows.

It runs as a separate process with a memory limit. A sheet is unpacked whole, and a file of a few
kilobytes can ask for gigabytes, which would bring down the desk.
"""

import json
import resource
import sys
from contextlib import suppress
from io import BytesIO
from typing import Any

import python_calamine as calamine

_MOST_MEMORY = 1 << 30
_MOST_PRINTED = 1 << 27


def _cell(value: Any) -> str | float:
    """A cell as text, as in CSV. A fraction stays a number, so its decimal mark is not in doubt."""
    if isinstance(value, float):
        # Spreadsheets show 15 digits, and the rest is rounding noise.
        return str(int(value)) if value.is_integer() else float(f"{value:.15g}")
    return value.value if isinstance(value, calamine.CellError) else str(value)


def _printed(file: bytes) -> bytearray:
    workbook, printed = calamine.load_workbook(BytesIO(file)), bytearray()
    for each in workbook.sheets_metadata:
        if each.visible == calamine.SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(each.name, load_merged_cells=False)
            printed += f"\f{json.dumps(each.name)}\n".encode()
            for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
                printed += f"{json.dumps(list(map(_cell, row)), ensure_ascii=False)}\n".encode()
                if len(printed) > _MOST_PRINTED:
                    raise MemoryError
    return printed


def _main() -> int:
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    try:
        sys.stdout.buffer.write(_printed(sys.stdin.buffer.read()))
    except calamine.PasswordError:
        sys.stdout.write("The workbook has a password. Save a copy without one.")
        return 2
    except calamine.CalamineError as error:
        if "limit exceeded" in str(error):
            raise
        sys.stdout.write("The file is a damaged workbook, or an archive. Unpack an archive first.")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main())
