"""The inverse of `to_json`: giving an edited document the types of the value that it came from."""

import copy
import dataclasses
import json
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from datetime import date
from enum import Enum
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    PydanticUserError,
    RootModel,
    TypeAdapter,
    ValidationError,
)

from feedback.client.documents import (
    Path,
    canonical,
    compact,
    dotted,
    json_type,
    same,
    to_json,
    to_key,
    walk,
)
from feedback.client.wire.base import invalid_from

_AS_TO_JSON_WRITES = ConfigDict(val_json_bytes="base64")
_NEAR = 25


def with_types_of(given: Any, edited: Any) -> tuple[Any, list[str]]:
    """The edited value, and a sentence for each change that does not fit its place's type.

    A part that the edit left alone is the very object that was given. A change that does not fit is
    left as it was typed.
    """
    retyper = _Retyper()
    return retyper.value(given, edited, ()), retyper.misfits


def with_types_at(whole: Any, path: Path, edited: Any) -> Any:
    """An edit of one place in a value, in the types of that place where it fits them."""
    given = whole
    try:
        for step in path:
            given = _items(given)[step] if isinstance(step, int) else _members(given)[step]
    except LookupError:  # A model can show a place that is none of its fields.
        return edited
    return with_types_of(given, edited)[0]


class _Retyper:
    def __init__(self) -> None:
        self.misfits: list[str] = []

    def value(self, given: Any, edited: Any, path: Path) -> Any:
        shown = to_json(given)
        if same(shown, edited):
            return given
        if json_type(shown) != json_type(edited):
            return edited
        build: Callable[[Any, Any], Any]
        if isinstance(given, RootModel):
            parts, build = self.value(given.root, edited, path), _root_model
        elif isinstance(given, Enum) or not isinstance(edited, dict | list):
            parts, build = edited, _scalar
        elif isinstance(edited, list):
            parts, build = self._list(_items(given), edited, path), _collection
        else:
            parts = self._object(_members(given), shown, edited, path)
            build = _mapping if isinstance(given, Mapping) else _record
        try:
            return build(given, parts)
        except Exception as error:  # The agent's own validators may raise anything.
            place, kind = dotted(*path) or "The edit", type(given).__name__
            self.misfits.append(f"{place} is not a valid {kind} ({_cause(error)}).")
            return parts

    def _object(
        self, given: dict[str, Any], shown: dict[str, Any], edited: dict[str, Any], path: Path
    ) -> dict[str, Any]:
        # A model may show a field as something else than its value, or under another name.
        models = {k: given[k] for k in given if k in shown and same(to_json(given[k]), shown[k])}
        return {k: self.value(models.get(k), item, (*path, k)) for k, item in edited.items()}

    def _list(self, given: list[Any], edited: list[Any], path: Path) -> list[Any]:
        models = _models_for(edited, given)
        return [self.value(models[i], item, (*path, i)) for i, item in enumerate(edited)]


def _models_for(edited: list[Any], given: list[Any]) -> list[Any]:
    """For each edited item, the given item that it came from or, if it is new, most resembles."""
    shown = [to_json(item) for item in given]
    sources = {i: i for i, (a, b) in enumerate(zip(shown, edited, strict=False)) if same(a, b)}
    unmatched: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(shown):
        if index not in sources:
            unmatched[canonical(item)].append(index)
    for index, item in enumerate(edited):
        if index not in sources and (moved := unmatched[canonical(item)]):
            sources[index] = moved.popleft()
    sources |= _resembled(edited, given, shown, sources)
    return [given[sources[index]] if index in sources else None for index in range(len(edited))]


def _resembled(
    edited: list[Any], given: list[Any], shown: list[Any], sources: dict[int, int]
) -> dict[int, int]:
    """For each changed item, the index of the given one that has most in common with it."""
    unused, leaves = set(range(len(given))) - set(sources.values()), [*map(_leaves, shown)]
    holders, of_kind, types = defaultdict(list), defaultdict(list), defaultdict(set)
    for old, item in enumerate(shown):
        of_kind[json_type(item)].append(old)
        types[json_type(item)].add(type(given[old]))
        for leaf in leaves[old]:
            holders[leaf].append(old)
    found = {}
    for index in (index for index in range(len(edited)) if index not in sources):
        kind, own = json_type(edited[index]), _leaves(edited[index])
        # Only neighbours and items that share a rare value are compared, so that a long list stays
        # quick.
        near = [*range(len(given))[max(index - _NEAR, 0) : index + _NEAR], *of_kind[kind][-1:]]
        near += [old for leaf in own if len(holders[leaf]) <= _NEAR for old in holders[leaf]]
        alike = {old for old in near if json_type(shown[old]) == kind}
        if candidates := alike & unused or (alike if len(types[kind]) == 1 else None):
            found[index] = max(
                candidates, key=lambda old: (len(own & leaves[old]), -abs(old - index), old)
            )
            unused.discard(found[index])
    return found


def _leaves(document: Any) -> set[tuple[Path, Any]]:
    return {(path, leaf) for path, leaf in walk(document) if not isinstance(leaf, dict | list)}


def _items(given: Any) -> list[Any]:
    if isinstance(given, Set):
        return sorted(given, key=lambda item: canonical(to_json(item)))
    return list(given) if isinstance(given, Sequence) else []


def _members(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {to_key(key): item for key, item in given.items()}
    if isinstance(given, BaseModel):
        declared = {name: getattr(given, name) for name in type(given).model_fields}
        return declared | (given.model_extra or {})
    fields = dataclasses.fields(given) if dataclasses.is_dataclass(given) else ()
    return {field.name: getattr(given, field.name) for field in fields}


def _scalar(given: Any, edited: Any) -> Any:
    kind = type(given)
    if isinstance(given, Enum):
        for member in kind:
            if same(to_json(member), edited):
                return member
        return kind(edited)  # Flags combine into values that are no member.
    if isinstance(given, int | float) and not isinstance(edited, str):
        # If 2.5 was approved in place of 2, it must not be truncated to an integer.
        return number if (number := kind(edited)) == edited else edited
    if isinstance(given, str):
        return kind(edited)
    if isinstance(given, date):  # Pydantic would read "2031" as seconds since 1970.
        return kind.fromisoformat(edited)
    for base in kind.__mro__[:-1]:
        with suppress(PydanticUserError):  # Pydantic knows `Decimal`, but not its subclasses.
            return TypeAdapter(base, config=_AS_TO_JSON_WRITES).validate_json(compact(edited))
    raise ValueError("it cannot be made from text")


def _collection(given: Any, items: list[Any]) -> Any:
    if isinstance(given, tuple) and hasattr(given, "_fields"):
        return type(given)(*items)
    if isinstance(given, list | tuple | set | frozenset | deque):
        return type(given)(items)
    return set(items) if isinstance(given, Set) else items


def _mapping(given: Mapping[Any, Any], members: dict[str, Any]) -> Mapping[Any, Any]:
    keys = {to_key(key): key for key in given}
    like = next(iter(given)) if len({type(key) for key in given}) == 1 else ""
    made = copy.copy(given) if isinstance(given, dict) else dict[Any, Any]()
    made.clear()
    for name, member in members.items():
        made[keys[name] if name in keys else _new_key(like, name)] = member
    return made


def _new_key(like: Any, name: str) -> Any:
    with suppress(json.JSONDecodeError):
        key, _ = with_types_of(like, name if isinstance(to_json(like), str) else json.loads(name))
        if type(key) is type(like):
            return key
    raise ValueError(f"its keys are of type {type(like).__name__}")


def _root_model(given: RootModel[Any], root: Any) -> RootModel[Any]:
    return type(given)(root)


def _record(given: Any, members: dict[str, Any]) -> Any:
    """Rebuild a model or dataclass.

    Its checks run, but may not alter what the reviewer approved.
    """
    shown, approved, fields = to_json(given), to_json(members), _members(given)
    if missing := shown.keys() - members.keys():
        raise ValueError(f"{min(missing)} is missing")
    changed = {
        name: member
        for name, member in members.items()
        if name not in shown or not same(shown[name], approved[name])
    }
    if isinstance(given, BaseModel):
        values = {name: fields[name] for name in given.model_fields_set} | changed
        made = type(given).model_validate(values, by_name=True)
    else:
        made = dataclasses.replace(given, **changed)
    for name, remade in _members(made).items():
        if name not in changed and remade is not fields[name]:
            object.__setattr__(made, name, fields[name])
    result = to_json(made)
    for name in changed:
        if name not in result or not same(result[name], approved[name]):
            raise ValueError(f"it does not keep {name} as it was typed")
    return made


def _cause(error: Exception) -> str:
    """The error's text without pydantic's copy of the input, which may hold a masked secret."""
    if isinstance(error, ValidationError):
        return invalid_from(error.errors(include_input=False)).detail.removeprefix("body: ")
    return str(error) or type(error).__name__
