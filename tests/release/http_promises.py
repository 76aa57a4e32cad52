"""The promises in an OpenAPI document. Descriptions and the names of schemas make none."""

import json

from tests.release.promises import Promise

_CEILINGS = ("maxLength", "maxItems", "maxProperties", "maximum", "exclusiveMaximum")
_FLOORS = ("minLength", "minItems", "minProperties", "minimum", "exclusiveMinimum")
_FORMS = ("pattern", "format")
_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def http_promises(document):
    schemas = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path.removeprefix('/api/v1')}"
            yield from _operation(route, operation, schemas)


def _operation(route, operation, schemas):
    yield Promise(route, "+", f"is {operation['operationId']}")
    for parameter in operation.get("parameters", ()):
        name = f"{parameter['in']}.{parameter['name']}"
        yield from _input(f"{route} {name}", parameter["schema"], schemas)
        if parameter.get("required"):
            yield Promise(route, "!", f"{name} is required")
    body = operation.get("requestBody", {})
    for content in body.get("content", {}).values():
        yield from _input(f"{route} body", content["schema"], schemas)
    if body.get("required"):
        yield Promise(route, "!", "body is required")
    for status, response in operation["responses"].items():
        yield Promise(route, "+", f"answers {status}")
        for content in response.get("content", {}).values():
            yield from _output(f"{route} {status}", content["schema"], schemas)


def _input(place, schema, schemas):
    """What may be sent may only widen."""
    for subject, shape in _shapes(place, schema, schemas):
        for accepted in _values(shape) or _types(shape):
            yield Promise(subject, "+", accepted)
        for name in shape.get("required", ()):
            yield Promise(subject, "!", f"{name} is required")
        yield from (Promise(subject, "!", f"{n} {shape[n]}") for n in _FORMS if n in shape)
        for sign, bounds in (("<", _CEILINGS), (">", _FLOORS)):
            yield from (Promise(subject, sign, f"{b} {shape[b]}") for b in bounds if b in shape)
        if "default" in shape:
            yield Promise(subject, "+", f"defaults to {json.dumps(shape['default'])}")


def _output(place, schema, schemas):
    """What comes back may gain fields and listed values, which clients are told to pass over."""
    for subject, shape in _shapes(place, schema, schemas):
        yield Promise(subject, "+", "comes back")
        yield from (Promise(subject, "!", f"may be {name}") for name in _types(shape))
        yield from (Promise(subject, "+", f"always has {n}") for n in shape.get("required", ()))


def _shapes(subject, schema, schemas, within=()):
    """Each alternative of a schema, and of all that it holds, with the path to it."""
    if reference := schema.get("$ref"):
        if reference not in within:
            named = schemas[reference.rpartition("/")[2]] | _default_of(schema)
            yield from _shapes(subject, named, schemas, (*within, reference))
    elif alternatives := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        for each in alternatives:
            yield from _shapes(subject, each | _default_of(schema), schemas, within)
    else:
        yield subject, schema
        parts = {f".{name}": part for name, part in schema.get("properties", {}).items()}
        parts |= {"[]": schema.get("items"), ".*": schema.get("additionalProperties")}
        for step, part in parts.items():
            if isinstance(part, dict):
                yield from _shapes(subject + step, part, schemas, within)


def _default_of(schema):
    return {"default": schema["default"]} if "default" in schema else {}


def _types(shape):
    named = shape.get("type", _JSON_TYPES)
    return [named] if isinstance(named, str) else named


def _values(shape):
    listed = [shape["const"]] if "const" in shape else shape.get("enum", ())
    return [json.dumps(value) for value in listed]
