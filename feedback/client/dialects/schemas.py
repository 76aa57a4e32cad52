"""JSON Schema, with nothing fetched from anywhere.

`jsonschema` is imported on use: only the desk and `FakeDesk` check answers, and agents need not
install it.
"""

from typing import Any

from feedback.client.documents import Path, dotted, walk
from feedback.client.errors import Invalid

_LONGEST_CAUSE = 300


def check_schema(schema: dict[str, Any], field: str) -> None:
    """Refuse a schema that no answer could be checked against."""
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        _validator_class(schema).check_schema(schema)
    except SchemaError as error:
        cause = f"is not valid JSON Schema: {error.message[:_LONGEST_CAUSE]}"
        raise Invalid.field(dotted(field, *error.absolute_path), cause) from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for path, reference in walk(schema):
        if path[-1:] in {("$ref",), ("$dynamicRef",)} and isinstance(reference, str):
            try:
                resolver.lookup(reference)
            except (Unresolvable, LookupError, TypeError, ValueError, AttributeError):
                cause = "must point to a place within this schema"
                raise Invalid.field(dotted(field, *path), cause) from None


def faults_against(schema: dict[str, Any], value: Any) -> list[tuple[Path, str]]:
    from referencing import Registry

    kind = _validator_class(schema)
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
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
