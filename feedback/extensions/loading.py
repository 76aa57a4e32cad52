"""Finding the code that the operator names in settings."""

import inspect
import sys
from functools import cache
from pathlib import Path
from typing import Any

from django.utils.module_loading import import_string

from feedback.client.errors import Misconfigured, describe_error


@cache
def load(setting: str, path: str, *members: str) -> Any:
    """The object at a dotted path, which must have these members. A class is called once."""
    # Last, so that a folder of the user's called `feedback` cannot take the place of ours.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = import_string(path)
    except Exception as error:
        raise Misconfigured(
            f"FEEDBACK_{setting} cannot be imported: {path}: {describe_error(error)}. "
            "Give a dotted path, such as myapp.desk.Thing."
        ) from None
    extension = _instance(setting, path, found) if isinstance(found, type) else found
    if missing := [f"`{name}`" for name in members if not hasattr(extension, name)]:
        raise Misconfigured(f"FEEDBACK_{setting}: {path} has no {' and no '.join(missing)}.")
    return extension


def _instance(setting: str, path: str, kind: type) -> Any:
    try:
        return kind()
    except Misconfigured:
        raise
    except Exception as error:
        raise Misconfigured(
            f"FEEDBACK_{setting}: {path}() raised {describe_error(error)}. "
            "Name a class that needs no arguments, or an instance."
        ) from None


def check_call(
    setting: str, path: str, function: Any, *parameters: str, sync: bool = False
) -> None:
    """Fail at start-up if the desk could not call a function with these arguments."""
    name = getattr(function, "__name__", "__call__")
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        wanted = f"{name}({', '.join(parameters)})"
        raise Misconfigured(f"FEEDBACK_{setting}: {path} must be callable as {wanted}.") from None
    except ValueError:  # Written in C, and with no signature to check.
        return
    if sync and any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
        raise Misconfigured(f"FEEDBACK_{setting}: `{name}` in {path} must not be async.")
