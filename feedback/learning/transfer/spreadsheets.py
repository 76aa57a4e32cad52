"""Cells that a spreadsheet would run, kept as text by an apostrophe that an import takes off."""

import re

# Where lists are split at semicolons or tabs, what follows one of them starts a cell too.
_RUNNABLE = re.compile("(^|[;\t])(?=[\\s\"]*+[-=+@\uff1d\uff0b\uff0d\uff20]|')|^(?=\\s)")
_GUARD = re.compile("(^|[;\t])'")


def guarded(cell: str) -> str:
    return _RUNNABLE.sub(r"\1'", cell)


def unguarded(cell: str) -> str:
    return _GUARD.sub(r"\1", cell) if "'" in cell else cell
