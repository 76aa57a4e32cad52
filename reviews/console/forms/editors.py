"""Groups of fields that make one value: a call's arguments, or a response."""

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from feedback.client.dialects import Item
from feedback.client.dialects.schemas import resolve
from feedback.client.documents import Path, dotted, json_type, same, value_at
from reviews.console.forms.fields import ABSENT, Field, Kind, Unreadable, fits_a_text_box

_MOST_FIELDS = 100
_KINDS = {"string": Kind.TEXT, "number": Kind.NUMBER, "integer": Kind.NUMBER}
# With any of these, an object may need keys that its `properties` do not name.
_BEYOND_FIELDS = {"oneOf", "anyOf", "allOf", "if", "patternProperties", "dependentSchemas"}


@dataclass
class Editor:
    fields: list[Field]
    #: The document that the fields' values are put into.
    base: dict[str, Any] = field(default_factory=dict)

    def read(self) -> Any:
        """The value, or `ABSENT` with the reasons left at the fields."""
        root = [copy.deepcopy(self.base)]
        for each in self.fields:
            try:
                value = each.read()
            except Unreadable as error:
                each.errors.append(str(error))
                continue
            if value is not ABSENT:
                *parent, last = (0, *each.path)
                value_at(root, parent)[last] = value
        return ABSENT if any(each.errors for each in self.fields) else root[0]

    def field_at(self, place: str) -> Field | None:
        """The innermost field that holds a dotted place, such as `value.items.0`."""
        holders = (f for f in self.fields if f"{place}.".startswith(f"{dotted('value', *f.path)}."))
        return max(holders, key=lambda each: len(dotted(*each.path)), default=None)


def for_arguments(
    prefix: str, item: Item, args: dict[str, Any], masked: Collection[Path]
) -> Editor:
    leaves = list(_leaves(args, ()))
    if len(leaves) > _MOST_FIELDS:
        return for_whole_arguments(prefix, args)
    root = item.args_schema or {}
    declared = _properties(root, root)
    fields = [
        _for_value(prefix, path, value, declared.get(dotted(*path), {}), is_masked=path in masked)
        for path, value in leaves
    ]
    for name, schema in list(declared.items())[:_MOST_FIELDS]:
        if name not in args:
            without_default = {
                key: v for key, v in schema.items() if key not in {"default", "title"}
            }
            fields.append(_for_schema(prefix, (name,), root, without_default, required=False))
    return Editor(fields, args)


def for_whole_arguments(prefix: str, args: dict[str, Any]) -> Editor:
    """One document, in which a nested object can also gain and lose keys."""
    return Editor([Field(prefix, (), "Arguments", Kind.JSON, args)])


def for_schema(prefix: str, root: dict[str, Any]) -> Editor:
    schema, properties = resolve(root, root), _properties(root, root)
    required = schema.get("required")
    required = required if isinstance(required, list) else []
    beyond = _BEYOND_FIELDS & schema.keys() or isinstance(schema.get("additionalProperties"), dict)
    if not 0 < len(properties) <= _MOST_FIELDS or beyond or set(required) - properties.keys():
        return Editor([_for_schema(prefix, (), root, schema, required=True)])
    return Editor(
        [
            _for_schema(prefix, (name,), root, each, required=name in required)
            for name, each in properties.items()
        ]
    )


def for_options(prefix: str, options: list[Any]) -> Editor:
    return Editor([Field(prefix, (), "Your answer", Kind.CHOICE, choices=options)])


def for_tool_result(prefix: str) -> Editor:
    hint = "The tool does not run, and the model takes this for its result. To refuse, reject."
    return Editor([Field(prefix, (), "Response", Kind.TEXT, hint=hint)])


def _leaves(args: dict[str, Any], path: Path) -> Iterator[tuple[Path, Any]]:
    for name, value in args.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value


def _properties(root: dict[str, Any], schema: Any) -> dict[str, dict[str, Any]]:
    properties = resolve(root, schema).get("properties")
    if not isinstance(properties, dict):
        return {}
    return {name: resolve(root, each) for name, each in properties.items()}


def _for_value(
    prefix: str, path: Path, value: Any, schema: dict[str, Any], *, is_masked: bool
) -> Field:
    made = Field(
        prefix, path, dotted(*path), Kind.JSON, value, hint=_text_at(schema, "description")
    )
    choices = [True, False] if isinstance(value, bool) else _choices(schema)
    if is_masked:
        made.kind = Kind.MASKED
    elif any(same(choice, value) for choice in choices):
        made.kind, made.choices = Kind.CHOICE, choices
    elif json_type(value) == "number":
        made.kind = Kind.NUMBER
    elif isinstance(value, str) and fits_a_text_box(value):
        made.kind, made.if_empty = Kind.TEXT, ""
    return made


def _for_schema(
    prefix: str, path: Path, root: dict[str, Any], schema: dict[str, Any], *, required: bool
) -> Field:
    schema, nullable = _without_null(root, schema)
    label = _text_at(schema, "title") or dotted(*path) or "Your answer"
    choices = _choices(schema)
    kind = Kind.CHOICE if choices else _KINDS.get(_text_at(schema, "type"), Kind.JSON)
    made = Field(prefix, path, label, kind, choices=choices, required=required and not nullable)
    made.hint = _text_at(schema, "description")
    if required and nullable:
        made.if_empty = None
    if _suits(made, default := schema.get("default")):
        made.initial = default
    return made


def _without_null(root: dict[str, Any], schema: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """An optional value's own schema, and whether it was optional."""
    union, types = schema.get("anyOf"), schema.get("type")
    if isinstance(union, list) and len(union) == 2 and {"type": "null"} in union:
        other = union[1 - union.index({"type": "null"})]
        return resolve(root, other) | schema, True
    if isinstance(types, list) and len(types) == 2 and "null" in types:
        return schema | {"type": types[1 - types.index("null")]}, True
    return schema, False


def _choices(schema: dict[str, Any]) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    if isinstance(choices := schema.get("enum"), list):
        return choices
    return [True, False] if schema.get("type") == "boolean" else []


def _suits(made: Field, default: Any) -> bool:
    match made.kind:
        case Kind.CHOICE:
            return default is not None and any(same(choice, default) for choice in made.choices)
        case Kind.TEXT:
            return isinstance(default, str) and fits_a_text_box(default)
        case Kind.NUMBER:
            return json_type(default) == "number"
    return default is not None


def _text_at(schema: dict[str, Any], key: str) -> str:
    text = schema.get(key)
    return text if isinstance(text, str) else ""
