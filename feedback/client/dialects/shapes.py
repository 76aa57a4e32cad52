"""Reading what a JSON Schema says of one place, and placing tools' schemas in a larger schema.

A schema comes from an agent, so any keyword may hold anything.

A tool's schema goes in the `response_schema`, at the place where the answer would hold that call's
edit. It cannot go in the prompt, which is fingerprinted as the agent made it and is redacted as
data.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from feedback.client.dialects.schemas import resolve
from feedback.client.documents import Path, json_type

# A schema can refer to itself without end.
_MOST_WRAPPINGS = 8
# With any of these, an object may need keys that its `properties` do not name.
_BEYOND_PROPERTIES = {"oneOf", "anyOf", "allOf", "if", "patternProperties", "dependentSchemas"}

_DEFINITIONS = ("$defs", "definitions")
_DEFINED = re.compile(r"#/(?:\$defs|definitions)/")


class Shape:
    def __init__(self, schema: Any = None, root: dict[str, Any] | None = None) -> None:
        self._root = root if root is not None else schema if isinstance(schema, dict) else {}
        self.is_nullable = False
        #: The place's own title. The title of a definition that it refers to names a class, and is
        #: ignored.
        self.title = str(schema.get("title") or "") if isinstance(schema, dict) else ""
        self.keywords = resolve(self._root, schema)
        for _ in range(_MOST_WRAPPINGS):
            if not self._unwrap():
                break

    @classmethod
    def like(cls, example: Any) -> "Shape":
        """A shape inferred from an example, for a value that has no schema."""
        return cls(_schema_like(example))

    def _unwrap(self) -> bool:
        for keyword in ("anyOf", "oneOf", "allOf"):
            branches = self._branches(keyword)
            others = [each for each in branches if each.get("type") != "null"]
            self.is_nullable |= len(others) < len(branches)
            if len(others) == 1:
                own = {name: value for name, value in self.keywords.items() if name != keyword}
                self.keywords = others[0] | own
                return True
        self.is_nullable |= "null" in _listed(self.keywords.get("type"))
        return False

    def _branches(self, *keywords: str) -> list[dict[str, Any]]:
        return [resolve(self._root, b) for k in keywords for b in _listed(self.keywords.get(k))]

    def text(self, keyword: str) -> str:
        text = self.keywords.get(keyword)
        return text if isinstance(text, str) else ""

    @cached_property
    def types(self) -> set[str]:
        """The types that the schema names, other than `null`. Empty if it leaves the type open."""
        named = [_listed(each.get("type")) for each in self._alternatives]
        return {str(name) for names in named for name in names} - {"null"} if all(named) else set()

    @cached_property
    def _alternatives(self) -> list[dict[str, Any]]:
        is_typed = "type" in self.keywords
        return [self.keywords] if is_typed else self._branches("anyOf", "oneOf") or [self.keywords]

    def names_type_of(self, value: Any) -> bool:
        if value is None:
            return self.is_nullable
        kind = json_type(value)
        return kind in self.types or (kind == "number" and "integer" in self.types)

    @cached_property
    def choices(self) -> list[Any]:
        """Every value that the schema allows. Empty if it does not list them."""
        listed = [_choices(each) for each in self._alternatives if each.get("type") != "null"]
        return _choices(self.keywords) or ([c for cs in listed for c in cs] if all(listed) else [])

    @cached_property
    def members(self) -> dict[str, "Shape"]:
        properties = self.keywords.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        return {name: Shape(each, self._root) for name, each in properties.items()}

    @cached_property
    def required(self) -> set[str]:
        return {str(name) for name in _listed(self.keywords.get("required"))}

    @property
    def is_record(self) -> bool:
        """Whether `properties` names every key that an object of this shape may need."""
        is_mapping = isinstance(self.keywords.get("additionalProperties"), dict)
        is_open = is_mapping or not _BEYOND_PROPERTIES.isdisjoint(self.keywords)
        is_object = bool(self.members) and self.types <= {"object"}
        return is_object and not is_open and self.required <= self.members.keys()

    @property
    def is_list(self) -> bool:
        return self.types == {"array"} and "prefixItems" not in self.keywords

    @cached_property
    def item(self) -> "Shape":
        return Shape(self.keywords.get("items"), self._root)

    def at(self, *path: str | int) -> "Shape":
        shape = self
        for step in path:
            shape = shape._child(step)
        return shape

    def _child(self, step: str | int) -> "Shape":
        if isinstance(step, str):
            others = self.keywords.get("additionalProperties")
            return self.members.get(step) or Shape(others, self._root)
        leading = _listed(self.keywords.get("prefixItems"))
        return Shape(leading[step], self._root) if step < len(leading) else self.item


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []


def _choices(schema: dict[str, Any]) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    if isinstance(choices := schema.get("enum"), list):
        return choices
    return [True, False] if schema.get("type") in ("boolean", ["boolean", "null"]) else []


def _schema_like(example: Any) -> dict[str, Any]:
    match example:
        case None:
            return {"default": None}
        case str():
            return {"type": "string", "default": ""}
        case dict():
            properties = {name: _schema_like(each) for name, each in example.items()}
            return {"type": "object", "properties": properties, "required": list(example)}
        case [first, *_]:
            return {"type": "array", "items": _schema_like(first)}
    return {"type": json_type(example)}


def response_schema_with(schemas: Mapping[Path, dict[str, Any]]) -> dict[str, Any]:
    """A schema for a whole answer, which has each of the given schemas at its path."""
    root: dict[str, Any] = {"$defs": {}}
    for index, (path, given) in enumerate(schemas.items()):
        name = f"call{index}"
        schema = {k: v for k, v in _renamed(given, name).items() if k not in {"$schema", "$id"}}
        for keyword in _DEFINITIONS:
            root["$defs"] |= {f"{name}_{k}": v for k, v in schema.pop(keyword, {}).items()}
        # The schema of a recursive model is a single reference. It is not wrapped in another,
        # because readers follow only one.
        root["$defs"][name] = schema
        _place_at(root, path)["$ref"] = (
            schema["$ref"] if [*schema] == ["$ref"] else f"#/$defs/{name}"
        )
    return root


def schema_at(root: dict[str, Any] | None, path: Path) -> dict[str, Any] | None:
    found = Shape(root).at(*path).keywords
    return {**found, "$defs": root.get("$defs", {})} if root and found else None


def narrowed_to(args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any] | None:
    """The part of a tool's schema that covers the arguments whose types match it.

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
    """A copy whose references point to where the schema and its definitions will be placed."""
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
