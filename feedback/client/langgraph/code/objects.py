"""Reading live functions, classes and objects without running any of their code."""

import dataclasses
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumType
from functools import lru_cache
from importlib.util import resolve_name
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from pydantic import BaseModel

from feedback.client.langgraph.code.constants import spell
from feedback.client.langgraph.code.syntax import Syntax, source_of

_LARGEST_TABLE = 500


def name_of(function: FunctionType, known_as: str) -> str:
    *outer, name = function.__code__.co_qualname.split(".<locals>.")
    if "__wrapped__" in vars(function):
        return ".".join([*outer, name])
    return known_as if name.endswith("<lambda>") else name


def file_of(owner: Any) -> str:
    module = owner if issubclass(type(owner), ModuleType) else sys.modules.get(owner.__module__)
    known = own_attributes(module)
    return str(known.get("__file__") or next(iter(known.get("__path__", ())), ""))


def class_of(holder: Any) -> type:
    return holder if issubclass(type(holder), type) else type(holder)


def own_attributes(value: Any) -> dict[str, Any]:
    try:
        own = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return own if type(own) is dict else dict(own)


def cells_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            yield name, cell.cell_contents


def globals_of(function: FunctionType, syntax: Syntax) -> Iterator[tuple[str, Any]]:
    """The globals that the function names, except variables imported from another module."""
    namespace = function.__globals__
    for name in filter(namespace.__contains__, syntax.globals):
        if name in syntax.source.imported and spell(namespace[name]) is not None:
            module, there = syntax.source.imported[name]
            origin = sys.modules.get(resolve_name(module, namespace.get("__package__")))
            source = source_of(file_of(origin) if origin else "")
            if there in source.variables or there in source.unsteady:
                continue
        yield name, namespace[name]


def declared_on(kind: type) -> dict[str, Any]:
    """What a class declares but does not keep as plain attributes."""
    if isinstance(kind, EnumType):
        return dict(kind.__members__)
    if issubclass(kind, BaseModel):
        return {name: field.default for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        return {field.name: field.default for field in dataclasses.fields(kind)}
    return dict(getattr(kind, "_field_defaults", {}))


@lru_cache(maxsize=256)
def parameters_of(kind: type) -> dict[str, Any]:
    if type(constructor := vars(kind).get("__init__")) is not FunctionType:
        return {}
    return {name: each.default for name, each in inspect.signature(constructor).parameters.items()}


def code_in(collection: Any) -> list[Any]:
    """The items to follow. A mutable collection must be a table of functions, tools or graphs."""
    items = collection.values() if type(collection) in (dict, MappingProxyType) else collection
    if len(items) > _LARGEST_TABLE:
        return []
    if type(collection) in (tuple, frozenset, MappingProxyType):
        return list(items)
    is_table = all(callable(item) or issubclass(type(item), Runnable) for item in items)
    return list(items) if is_table else []


def functions_within(setting: Any, depth: int = 3) -> Iterator[Any]:
    if callable(setting):
        yield setting
    elif depth and type(setting) in (dict, list):
        for item in setting.values() if type(setting) is dict else setting:
            yield from functions_within(item, depth - 1)
