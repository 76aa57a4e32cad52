"""JSON documents: making them from Python values, comparing them, and finding places in them."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum
from typing import Any, TypeAlias

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

Path: TypeAlias = tuple[str | int, ...]

FINGERPRINT_VERSION = "v1"

_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def to_json(value: Any) -> Any:
    """A JSON form of any value, the same in every process: sets come out sorted."""
    match value:
        case Enum():
            return to_json(value.value)
        case None | bool() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case str():
            return value.encode(errors="backslashreplace").decode()
        case BaseModel():
            return to_json(value.model_dump())
        case Mapping():
            return {to_key(key): to_json(item) for key, item in value.items()}
        case Set():
            return sorted(map(to_json, value), key=canonical)
        case list() | tuple():
            return [to_json(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="strings", fallback=str)


def to_key(key: Any) -> str:
    converted = to_json(key)
    return converted if isinstance(converted, str) else canonical(converted)


def plain_text(text: str, *, longest: int) -> str:
    """Text that any column can hold, with an ellipsis where it had to be cut."""
    text = to_json(text).replace("\0", "\\0")
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def why_not_json(error: ValueError) -> str:
    """Why `json.loads` refused a text, for the person who wrote it."""
    if isinstance(error, json.JSONDecodeError):
        return str(error)
    is_undecoded = isinstance(error, UnicodeError)
    return "The text is not in UTF-8" if is_undecoded else "A number has too many digits"


def compact(document: Any) -> str:
    """JSON text that keeps the document's key order."""
    return _COMPACT.encode(document)


def canonical(document: Any) -> str:
    """JSON text that is the same for documents that differ only in key order."""
    return _CANONICAL.encode(document)


def spellings_of(args: Any) -> tuple[str, str]:
    """A call's arguments as LangChain quotes them in a description, in Python and in JavaScript."""
    return str(args), json.dumps(args, ensure_ascii=False, indent=2, default=str)


def digest_of(document: Any) -> str:
    return hashlib.sha256(canonical(document).encode()).hexdigest()


def fingerprint(value: Any) -> str:
    """Identifies a question as the agent asked it.

    Checkpoints store it, so it must never change.
    """
    return f"{FINGERPRINT_VERSION}:{digest_of(to_json(value))}"


def same(left: Any, right: Any) -> bool:
    """Equality as JSON defines it: 1 equals 1.0 but, unlike in Python, not `true`."""
    if json_type(left) != json_type(right):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right)


def json_type(document: Any) -> str:
    match document:
        case None:
            return "null"
        case bool():
            return "boolean"
        case int() | float():
            return "number"
        case str():
            return "string"
        case list():
            return "array"
        case dict():
            return "object"
    return type(document).__name__


def children(document: Any) -> Iterator[tuple[str | int, Any]]:
    if isinstance(document, dict):
        yield from document.items()
    elif isinstance(document, list):
        yield from enumerate(document)


def walk(document: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every value in the document with its place, outermost first."""
    yield path, document
    for step, child in children(document):
        yield from walk(child, (*path, step))


def value_at(document: Any, path: Sequence[str | int]) -> Any:
    """The value at a place. Raises `LookupError` if there is none."""
    for step in path:
        if json_type(document) != ("array" if isinstance(step, int) else "object"):
            raise LookupError(step)
        document = document[step]
    return document


def differences(before: Any, after: Any, path: Path = ()) -> Iterator[Path]:
    """The innermost places at which two documents differ."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            if key in before and key in after:
                yield from differences(before[key], after[key], (*path, key))
            else:
                yield (*path, key)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from differences(old, new, (*path, index))
    elif not same(before, after):
        yield path


def dotted(*path: str | int) -> str:
    return ".".join(map(str, path))
