"""How a log line is written, and what is kept out of it."""

import json
import logging
import re
import traceback
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from feedback.client.masks import MASK, mask_credentials
from feedback.domain import correlation

_LINK = re.compile(r"(?<=/welcome/)[^/\s]+")
_DESCRIBED_ERROR = re.compile(r"[A-Z]\w*(?=: )")
_PLACE = re.compile(r'^[ |]+File "(.+)", line (\d+), in (\S+)$', re.MULTILINE)
_KIND_AFTER_PLACES = re.compile(r"^  File .+\n(?:    .*\n)*([\w.]+)(?=:|$)", re.MULTILINE)
#: Errors about the machine or the network. Any other error's message may quote a user's text.
_OF_THE_PLUMBING = frozenset(
    {"ConnectionError", "TimeoutError", "gaierror", "OperationalError", "InterfaceError"}
    | {"AMQPError", "RedisError", "Unavailable", "LeaseLost"}
)


class PlainFormatter(logging.Formatter):
    """Lines for a person at a terminal. They include each error's message."""

    def __init__(self, secrets: Sequence[str] = ()) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        ids = " ".join(f"{name}={value}" for name, value in correlation.current.get().items())
        line = f"{self.formatTime(record)} {record.levelname} {record.name}: "
        line += self.masked(_without_path(record.getMessage(), record))
        line += f" [{ids}]" if ids else ""
        if error := _error_of(record):
            line += "\n" + self.masked("".join(traceback.format_exception(error))).rstrip()
        return line

    def masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return str(mask_credentials(_LINK.sub(MASK, text)))


class JsonFormatter(PlainFormatter):
    """Lines for a log collector, out of erasure's reach. So errors show only type and stack."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self.masked(_without_path(_message_of(record), record)),
            **correlation.current.get(),
            **_fields_of(record),
        }
        if error := _error_of(record):
            line["errors"] = [self._described(each) for each in _with_causes(error)]
        elif written := next(filter(_is_traceback, record.args or ()), None):
            line["errors"] = [_read_back(str(written))]
        return json.dumps(line, default=str)

    def _described(self, error: BaseException) -> dict[str, Any]:
        frames = traceback.walk_tb(error.__traceback__)
        places = [f"{f.f_code.co_filename}:{line} in {f.f_code.co_name}" for f, line in frames]
        return {"error": self.masked(_named(error)), "stack": places}


def _fields_of(record: logging.LogRecord) -> dict[str, Any]:
    """The extra `fields` of the desk's own records. Users' loggers may use that name otherwise."""
    return getattr(record, "fields", {}) if record.name.startswith("feedback.") else {}


def _error_of(record: logging.LogRecord) -> BaseException | None:
    return record.exc_info[1] if record.exc_info else None


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _named(error: BaseException) -> str:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return type(error).__name__ + (f": {error}" if kinds & _OF_THE_PLUMBING else "")


def _message_of(record: logging.LogRecord) -> str:
    if isinstance(record.msg, BaseException):
        return _named(record.msg)
    arguments = record.args
    if isinstance(arguments, tuple):
        arguments = tuple(map(_without_words, arguments))
    elif arguments and record.name.startswith("celery."):  # It has made text of the error already.
        arguments = {**arguments, "exc": "an error"}
    return (str(record.msg) % arguments if arguments else str(record.msg)).rstrip()


def _without_words(argument: object) -> object:
    """Drop an error's message, whether it comes as an exception, `Type: message` or a traceback."""
    if isinstance(argument, BaseException):
        return _named(argument)
    if _is_traceback(argument):
        return ""
    kind = _DESCRIBED_ERROR.match(argument) if isinstance(argument, str) else None
    return kind[0] if kind and kind[0] not in _OF_THE_PLUMBING else argument


def _is_traceback(argument: object) -> bool:
    return isinstance(argument, str) and "Traceback (most recent call last):" in argument


def _read_back(written: str) -> dict[str, Any]:
    kinds = _KIND_AFTER_PLACES.findall(written) or ["Exception"]
    places = [f"{file}:{line} in {name}" for file, line, name in _PLACE.findall(written)]
    return {"error": kinds[-1], "stack": places}


def _without_path(message: str, record: logging.LogRecord) -> str:
    """Replace a failed call's path with its route, since the path may be a sign-in link."""
    request = getattr(record, "request", None)
    path = getattr(request, "path", None)
    if not isinstance(path, str) or path == "/":
        return message
    match = getattr(request, "resolver_match", None)
    # Django escapes the characters of the path that are not ASCII.
    return message.replace(
        path.encode("unicode_escape").decode(), f"/{match.route if match else '…'}"
    )
