"""What the two commands share."""

import re
import shlex
from collections.abc import Mapping

from django.core.management import CommandError

from feedback.client.errors import Invalid

_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escapes control characters, so that a file's text cannot steer the terminal."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def flag_for(field: str) -> str:
    return f"--{field.partition('.')[0].replace('_', '-')}"


def as_arguments(options: Mapping[str, str]) -> str:
    """The options as flags that can be pasted into a shell."""
    return " ".join(f"{flag_for(name)}={shlex.quote(value)}" for name, value in options.items())


def as_flags(error: Invalid) -> CommandError:
    return CommandError("; ".join(f"{flag_for(e['field'])} {e['cause']}" for e in error.errors))
