"""Cells that a spreadsheet would run, kept as text by an apostrophe that an import takes off."""

import re
from typing import Any

from feedback.client.documents import compact

#: Parts of a payload that an export gives columns of their own.
PAYLOAD_COLUMNS = ("score", "comment")

# Where lists are split at semicolons or tabs, what follows one of them starts a cell too.
_RUNNABLE = re.compile("(^|[;\t])(?=[\\s\"]*+[-=+@\uff1d\uff0b\uff0d\uff20]|')|^(?=\\s)")
_GUARD = re.compile("(^|[;\t])'")


def cell_for(value: Any) -> str:
    """A number needs no guard, and with one a spreadsheet could not add it up."""
    if isinstance(value, int | float):
        return compact(value)
    return "" if value is None else guarded(value if isinstance(value, str) else compact(value))


def guarded(cell: str) -> str:
    return _RUNNABLE.sub(r"\1'", cell)


def unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell
