"""Checking values against JSON Schema. No reference is ever fetched.

`jsonschema` is imported on use, because only the desk and `FakeDesk` check answers, and agents need
not install it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from feedback.client.dialects import validation
from feedback.client.documents import Path, children, compact, dotted, same, walk
from feedback.client.errors import Invalid

UNCHECKABLE: tuple[Path, str] = ((), "cannot be checked: the schema is faulty or takes too long")
MOST_SECONDS = 5.0

_MOST_SIMPLE_PARTS = 500
_LONGEST_SIMPLE_VALUE = 4000
_LONGEST_REMEMBERED_SCHEMA = 50_000
_PLAIN_REFERENCE = re.compile(r"#/\$defs/(\w+)")
_COSTLY = {
    *("pattern", "patternProperties", "unevaluatedItems", "unevaluatedProperties"),
    *("$id", "$schema", "$dynamicRef", "$recursiveRef"),
}

# Keywords, by what they hold.
_PROSE = {"title", "description", "$comment"}
_SAMPLES = {"default", "examples"}
_DATA = {"const", "enum", "dependentRequired"}
_SCHEMAS_BY_NAME = {
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
}


def check_schema(schema: dict[str, Any], field: str) -> None:
    """Refuse a schema that no answer could be checked against."""
    text = compact(schema)
    (_check_once if len(text) <= _LONGEST_REMEMBERED_SCHEMA else _check)(text, field)


def _check(text: str, field: str) -> None:
    from jsonschema import SchemaError

    try:
        schema = json.loads(text)
        validation.validator_class(schema).check_schema(schema)
        dangling = next(_dangling_references(schema), None)
    except SchemaError as error:
        cause = f"is not valid JSON Schema: {error.message[: validation.LONGEST_CAUSE]}"
        raise Invalid.field(dotted(field, *error.absolute_path), cause) from None
    except Exception as error:  # The checker trips over deep nesting, odd patterns and odd ids.
        cause = f"cannot be read as JSON Schema ({type(error).__name__})"
        raise Invalid.field(field, cause) from None
    if dangling is not None:
        raise Invalid.field(dotted(field, *dangling), "must point to a place within this schema")


# Each call of a tool brings the same schema, and checking it takes longer than filing the call.
_check_once = lru_cache(maxsize=256)(_check)


def _dangling_references(schema: dict[str, Any]) -> Iterator[Path]:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for path, reference in walk(schema):
        if path[-1:] in {("$ref",), ("$dynamicRef",)} and isinstance(reference, str):
            try:
                resolver.lookup(reference)
            except (Unresolvable, LookupError, TypeError, ValueError, AttributeError):
                yield path


def redact_annotations(schema: Any, redact: Callable[[Any], Any], name: str = "value") -> Any:
    """A copy that accepts the same answers, with no secret in its prose, defaults or examples.

    A default that redaction would change is left out: a form would offer the mask as an answer.
    """
    if isinstance(schema, list):
        return [redact_annotations(each, redact, name) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in _PROSE:
            kept[keyword] = redact(value)
        elif keyword in _SCHEMAS_BY_NAME and isinstance(value, dict):
            kept[keyword] = {k: redact_annotations(v, redact, k) for k, v in value.items()}
        elif keyword not in _SAMPLES:
            kept[keyword] = value if keyword in _DATA else redact_annotations(value, redact, name)
        elif same(redact({name: value}), {name: value}):
            kept[keyword] = value
    return kept


def faults_against(schema: dict[str, Any], value: Any) -> list[tuple[Path, str]]:
    quick = _is_simple(schema) and len(compact(value)) <= _LONGEST_SIMPLE_VALUE
    try:
        found = (validation.find_faults if quick else _find_faults_apart)(schema, value)
    except Exception:  # A schema can be valid and still loop, or point at what is no schema.
        return [UNCHECKABLE]
    return [(tuple(path), cause) for path, cause in found]


def _is_simple(root: dict[str, Any]) -> bool:
    """Whether the schema is small with its references written out, and has no costly keyword."""
    pending: list[Any] = [root]
    for _ in range(_MOST_SIMPLE_PARTS):
        if not pending:
            return True
        part = pending.pop()
        if isinstance(part, dict) and not _COSTLY.isdisjoint(part):
            return False
        if isinstance(part, dict) and "$ref" in part:
            plain = _PLAIN_REFERENCE.fullmatch(str(part["$ref"]))
            if plain is None or not isinstance(root.get("$defs"), dict):
                return False
            pending.append(root["$defs"].get(plain[1]))
        pending += [c for step, c in children(part) if part is not root or step != "$defs"]
    return False


def _find_faults_apart(schema: dict[str, Any], value: Any) -> Any:
    """Check in a subprocess, since a backtracking pattern holds the GIL and would stop the desk."""
    command = [sys.executable, "-P", validation.__file__, str(MOST_SECONDS)]
    given = json.dumps([schema, value]).encode()
    done = subprocess.run(command, input=given, capture_output=True, check=True)  # noqa: S603
    return json.loads(done.stdout)


def resolve(root: dict[str, Any], schema: Any) -> dict[str, Any]:
    """The definition that a schema refers to, or else the schema itself."""
    if not isinstance(schema, dict):
        return {}
    definitions, reference = root.get("$defs"), schema.get("$ref")
    if isinstance(definitions, dict) and isinstance(reference, str):
        target = definitions.get(reference.removeprefix("#/$defs/"))
        if isinstance(target, dict):
            return {**target, **{key: value for key, value in schema.items() if key != "$ref"}}
    return schema
