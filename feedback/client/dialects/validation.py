"""Running `jsonschema`. This is also a program, for checks that may have to be killed.

It imports nothing from this project, so that it starts quickly.
"""

import faulthandler
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

LONGEST_CAUSE = 300

_BOUNDS = {
    "const": "must be {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} character{s}",
    "maxLength": "must have at most {} character{s}",
    "minItems": "must have at least {} item{s}",
    "maxItems": "must have at most {} item{s}",
    "uniqueItems": "must not hold the same item twice",
}
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_FORMATS = {
    "date": "a date as year-month-day, such as 2026-12-31",
    "date-time": "a date and a time, such as 2026-12-31T14:30:00Z",
    "time": "a time, such as 14:30:00",
    "email": "an email address, such as kim@example.com",
    "uuid": "a UUID, such as 123e4567-e89b-12d3-a456-426614174000",
    "ipv4": "an IPv4 address, such as 192.0.2.1",
}


def validator_class(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    try:
        return validator_for(schema, default=Draft202012Validator)
    except ValueError:
        return Draft202012Validator


def find_faults(schema: dict[str, Any], value: Any) -> list[tuple[list[str | int], str]]:
    """Each fault's path, and a cause that follows the field's name and says what would fit."""
    from referencing import Registry

    kind = validator_class(schema)
    validator = kind(schema, registry=Registry(), format_checker=_format_checker(kind))
    errors = (each for error in validator.iter_errors(value) for each in _within(error))
    faults = dict.fromkeys((tuple(e.absolute_path), _cause(e)[:LONGEST_CAUSE]) for e in errors)
    return [(list(path), cause) for path, cause in faults]


def _format_checker(kind: Any) -> Any:
    """Add checks of times. `jsonschema` needs another package for them, which requires a zone."""
    from jsonschema import FormatChecker

    checker = FormatChecker(formats=())
    checker.checkers |= kind.FORMAT_CHECKER.checkers
    checker.checks("date-time", ValueError)(lambda v: _is_iso(v, r"\d{4}-\d\d-\d\d", datetime))
    checker.checks("time", ValueError)(lambda value: _is_iso(value, r"\d\d:\d\d", time))
    return checker


def _is_iso(value: Any, start: str, kind: type[datetime] | type[time]) -> bool:
    if not isinstance(value, str):
        return True
    kind.fromisoformat(value.upper())
    return re.match(start, value) is not None


def _within(error: Any) -> Iterator[Any]:
    """For a union, the faults against the branch that the value was meant for."""
    branches = defaultdict(list)
    for each in error.context:
        branches[each.relative_schema_path[0] if each.relative_schema_path else None].append(each)
    meant = [errors for errors in branches.values() if not any(map(_is_other_type, errors))]
    if not meant:
        yield error
        return
    # A constant that differs is most often the tag of another model, so such a branch ranks last.
    for each in min(meant, key=lambda es: (any(e.validator == "const" for e in es), len(es))):
        yield from _within(each)


def _is_other_type(error: Any) -> bool:
    return error.validator == "type" and not error.relative_path


def _cause(error: Any) -> str:
    keyword, rule = error.validator, error.validator_value
    if keyword in _BOUNDS:
        return _BOUNDS[keyword].format(_json(rule), s="" if rule == 1 else "s")
    if keyword == "type" or error.context:
        rules = [e.validator_value for e in error.context or [error] if e.validator == "type"]
        names = [name for each in rules for name in (each if isinstance(each, list) else [each])]
        return f"must be {' or '.join(dict.fromkeys(_TYPES.get(str(n), 'valid') for n in names))}"
    match keyword:
        case "format":
            return f"must be {_FORMATS.get(rule, f'a valid {rule}')}"
        case "enum":
            return f"must be one of {', '.join(map(_json, rule))}"
        case "pattern":
            return f"must match the pattern {rule}"
        case "required" if isinstance(rule, list):
            return f"must include {', '.join(_json(n) for n in rule if n not in error.instance)}"
    return f"does not fit: {error.message}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


if __name__ == "__main__":
    # The process ends itself, so that it does not run on if the desk is killed meanwhile.
    faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
    json.dump(find_faults(*json.load(sys.stdin)), sys.stdout)
