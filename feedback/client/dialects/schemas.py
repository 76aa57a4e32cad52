"""JSON Schema, with nothing fetched from anywhere.

`jsonschema` is imported on use: only the desk and `FakeDesk` check answers, and agents need not
install it.
"""

from collections.abc import Callable, Iterator
from typing import Any

from feedback.client.documents import Path, dotted, same, walk
from feedback.client.errors import Invalid

_LONGEST_CAUSE = 300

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
    from jsonschema import SchemaError

    try:
        _validator_class(schema).check_schema(schema)
        dangling = next(_dangling_references(schema), None)
    except SchemaError as error:
        cause = f"is not valid JSON Schema: {error.message[:_LONGEST_CAUSE]}"
        raise Invalid.field(dotted(field, *error.absolute_path), cause) from None
    except Exception as error:  # The checker trips over deep nesting, odd patterns and odd ids.
        cause = f"cannot be read as JSON Schema ({type(error).__name__})"
        raise Invalid.field(field, cause) from None
    if dangling is not None:
        raise Invalid.field(dotted(field, *dangling), "must point to a place within this schema")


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
    from referencing import Registry

    kind = _validator_class(schema)
    try:
        validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
        errors = list(validator.iter_errors(value))
    except Exception:  # A schema can be valid and still loop, or point at what is no schema.
        return [((), "cannot be checked, because the request's schema is faulty")]
    return [(tuple(error.absolute_path), error.message[:_LONGEST_CAUSE]) for error in errors]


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


def _validator_class(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    try:
        return validator_for(schema, default=Draft202012Validator)
    except ValueError:
        return Draft202012Validator
