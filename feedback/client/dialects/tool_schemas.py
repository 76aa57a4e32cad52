"""Tools' schemas inside a `response_schema`, each where the answer would hold that call's edit.

They do not go in the prompt, which is fingerprinted as the agent made it and is redacted as data.
"""

import re
from collections.abc import Mapping
from typing import Any

from feedback.client.dialects.shapes import Shape
from feedback.client.documents import Path

_DEFINITIONS = ("$defs", "definitions")
_DEFINED = re.compile(r"#/(?:\$defs|definitions)/")


def response_schema_with(schemas: Mapping[Path, dict[str, Any]]) -> dict[str, Any]:
    """A schema for an answer that has each of these at its place."""
    root: dict[str, Any] = {"$defs": {}}
    for index, (path, given) in enumerate(schemas.items()):
        name = f"call{index}"
        schema = {k: v for k, v in _renamed(given, name).items() if k not in {"$schema", "$id"}}
        for keyword in _DEFINITIONS:
            root["$defs"] |= {f"{name}_{k}": v for k, v in schema.pop(keyword, {}).items()}
        # A model that refers to itself is written as one reference, and readers follow only one.
        root["$defs"][name] = schema
        _place_at(root, path)["$ref"] = (
            schema["$ref"] if [*schema] == ["$ref"] else f"#/$defs/{name}"
        )
    return root


def schema_at(root: dict[str, Any] | None, path: Path) -> dict[str, Any] | None:
    found = Shape(root).at(*path).keywords
    return {**found, "$defs": root.get("$defs", {})} if root and found else None


def narrowed_to(args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any] | None:
    """What a tool's schema says of those arguments that look like its own.

    A question that is only named after a tool may show other values than the tool takes.
    """
    shapes = Shape(schema).members
    names = [n for n, value in args.items() if n in shapes and _looks_like(value, shapes[n])]
    if not names or "properties" not in schema:
        return None
    kept = {keyword: schema[keyword] for keyword in _DEFINITIONS if keyword in schema}
    return kept | {"properties": {n: schema["properties"][n] for n in names}, "required": names}


def _looks_like(value: Any, shape: Shape) -> bool:
    return shape.names_type_of(value) and not (
        isinstance(value, float) and "number" not in shape.types
    )


def _renamed(schema: Any, name: str) -> Any:
    """With its references pointing to where it and its definitions will be."""
    if isinstance(schema, list):
        return [_renamed(each, name) for each in schema]
    if not isinstance(schema, dict):
        return schema
    made = {keyword: _renamed(each, name) for keyword, each in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        rest = f"_{reference[m.end() :]}" if (m := _DEFINED.match(reference)) else reference[1:]
        made["$ref"] = f"#/$defs/{name}{rest}"
    return made


def _place_at(schema: dict[str, Any], path: Path) -> dict[str, Any]:
    for step in path:
        if isinstance(step, str):
            schema = schema.setdefault("properties", {}).setdefault(step, {})
        else:
            leading = schema.setdefault("prefixItems", [])
            leading += [{} for _ in range(len(leading), step + 1)]
            schema = leading[step]
    return schema
