"""Warning the author of an agent, at their own line."""

import contextlib
import warnings
from pathlib import Path

import langgraph.types

_LIBRARIES = (
    *(str(Path(file).parent) for file in (__file__, langgraph.types.__file__)),
    contextlib.__file__.removesuffix(".py"),
)


class DeskWarning(UserWarning):
    """A run went ahead, with a consequence that its author should know of."""


def warn(message: str) -> None:
    warnings.warn(message, DeskWarning, skip_file_prefixes=_LIBRARIES)
