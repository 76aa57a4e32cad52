"""A guarded function's arguments: as the reviewer sees them, and as the function then gets them."""

import copy
import dataclasses
import inspect
import re
import typing
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from inspect import Parameter
from types import SimpleNamespace, UnionType
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, SecretStr, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from feedback.client.documents import differences, same, to_json, value_at
from feedback.client.errors import Misconfigured
from feedback.client.retyping import with_types_of
from feedback.client.wire.base import invalid_from

#: The types that frameworks supply themselves, by package. Their subclasses count too.
_INJECTED = {
    "langchain_core": {"RunnableConfig", "InjectedToolArg", "BaseCallbackManager"},
    "langgraph": {"ToolRuntime", "Runtime"},
    "pydantic_ai": {"RunContext"},
    "agents": {"RunContextWrapper"},
    "mcp": {"Context"},
    "fastmcp": {"Context"},
}
#: For an annotation that is still text, as when its type is imported only for a type checker.
_INJECTED_AS_TEXT = re.compile(r"\b(?:RunnableConfig|ToolRuntime|RunContext(?:Wrapper)?)\b")
#: These are left out only if they hold no data. A `ctx` that is text may name a cluster.
_USUAL_NAMES = {"ctx", "context", "callbacks", "run_manager"}


class UnusableEdit(ValueError):
    """Its text names the argument and the cause, and quotes no value."""


class Parameters:
    """Annotations are read at the first call, since they may name what is defined later."""

    def __init__(self, function: Callable[..., Any], exclude: Collection[str]) -> None:
        self.signature = inspect.signature(function)
        self._function, names = function, list(self.signature.parameters)
        self.takes_any_name = any(
            each.kind is Parameter.VAR_KEYWORD for each in self.signature.parameters.values()
        )
        if (unknown := set(exclude) - set(names)) and not self.takes_any_name:
            raise Misconfigured(f"`exclude` names {min(unknown)!r}, which is not among {names}.")
        self._excluded = {*exclude, *({"self", "cls"} & set(names[:1]))}

    @cached_property
    def _annotations(self) -> dict[str, Any]:
        """Each is resolved by itself, so that one which cannot be does not take the others."""
        inner = self._function.func if isinstance(self._function, partial) else self._function
        names, found = getattr(inspect.unwrap(inner), "__globals__", {}), {}
        for name, parameter in self.signature.parameters.items():
            found[name] = Any if parameter.annotation is Parameter.empty else parameter.annotation
            holder = SimpleNamespace(__annotations__={name: found[name]})
            with suppress(Exception):
                found |= typing.get_type_hints(holder, names, include_extras=True)
        return found

    @cached_property
    def left_out(self) -> set[str]:
        injected = (name for name, kind in self._annotations.items() if _is_injected(kind))
        return {*self._excluded, *injected}

    @cached_property
    def adapters(self) -> dict[str, TypeAdapter[Any]]:
        """For `**kwargs`, the adapter is that of one value."""
        found = {}
        for name, kind in self._annotations.items():
            if name not in self.left_out and not isinstance(kind, str):
                is_many = self.signature.parameters[name].kind is Parameter.VAR_POSITIONAL
                with suppress(Exception):  # Pydantic knows no schema for most classes.
                    adapter = TypeAdapter(tuple[kind, ...] if is_many else kind)  # type: ignore[valid-type]
                    adapter.json_schema()
                    found[name] = adapter
        return found

    @cached_property
    def schemas(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each parameter's JSON Schema, and the definitions that they share."""
        inputs: Any = [(name, "validation", each) for name, each in self.adapters.items()]
        found, shared = TypeAdapter.json_schemas(inputs, by_alias=False)
        return {name: schema for (name, _), schema in found.items()}, shared


class Arguments:
    """One call's arguments. Those that are shown are copied, so a later change cannot run."""

    def __init__(self, parameters: Parameters, args: Any, kwargs: dict[str, Any]) -> None:
        self._parameters = parameters
        self._bound = parameters.signature.bind(*args, **kwargs)
        passed = set(self._bound.arguments)
        self._bound.apply_defaults()
        #: Every argument by name, those that are left out too.
        self.given: dict[str, Any] = {}
        #: The copies of the arguments that the reviewer sees.
        self.copies: dict[str, Any] = {}
        #: Values within those that their JSON does not show, such as that of a `SecretStr`.
        self.unseen: list[Any] = []
        #: For each name that is shown, its parameter and, for `**kwargs`, its keyword.
        self._places: dict[str, tuple[str, str | None]] = {}
        for name, parameter, keyword, value in self._each():
            self.given[name] = value
            if {parameter, keyword} & parameters.left_out or _is_injected(type(value)):
                continue
            try:
                self.unseen += list(_unseen_in(value))
                self.copies[name] = copy.deepcopy(value)
            except Exception as error:  # An object may refuse to be read or copied in any way.
                is_a_context = name in _USUAL_NAMES and not isinstance(value, Mapping)
                if parameter in passed and not is_a_context:
                    raise _cannot_show(name, value) from error
            else:
                self._places[name] = parameter, keyword
        self.shown: dict[str, Any] = to_json(self.copies)

    def _each(self) -> Iterator[tuple[str, str, str | None, Any]]:
        declared = self._parameters.signature.parameters
        for name, value in self._bound.arguments.items():
            if declared[name].kind is not Parameter.VAR_KEYWORD:
                yield name, name, None, value
                continue
            for keyword, item in value.items():
                # A keyword may repeat the name of a positional-only parameter, or of `*args`.
                is_taken = keyword.lstrip("*") in declared.keys() - {name}
                yield f"**{keyword}" if is_taken else keyword, name, keyword, item

    @property
    def withheld(self) -> list[dict[str, Any]]:
        """The text that is not shown, under names by which masking can tell its secrets."""
        rest = {name: v for name, v in self.given.items() if name not in self.copies}
        secrets = [v.get_secret_value() for v in rest.values() if isinstance(v, SecretStr)]
        secrets += [each for each in self.unseen if isinstance(each, str)]
        return [{name: v for name, v in rest.items() if isinstance(v, str)}, {"secret": secrets}]

    @property
    def schema(self) -> dict[str, Any]:
        """Every argument is required. An edit that dropped one would run a default unseen."""
        schemas, shared = self._parameters.schemas
        properties = {name: schemas.get(place[0], {}) for name, place in self._places.items()}
        return {"type": "object", "properties": properties, "required": [*properties], **shared}

    def as_approved(self, approved: dict[str, Any]) -> inspect.BoundArguments:
        """The arguments to run with. Raises `UnusableEdit` if an edit does not fit its type."""
        if approved.keys() != self.shown.keys():
            raise UnusableEdit("It does not have the same arguments as the call.")
        arguments = self._bound.arguments
        for name, (parameter, keyword) in self._places.items():
            value = self.copies[name]
            if not same(self.shown[name], approved[name]):
                adapter = self._parameters.adapters.get(parameter)
                value = _converted(name, value, approved[name], adapter)
            if keyword is None:
                arguments[parameter] = value
            else:
                arguments[parameter][keyword] = value
        return self._bound


def _is_injected(annotation: Any) -> bool:
    """Whether a framework, and not the model, supplies a parameter of this type."""
    if isinstance(annotation, str):
        return bool(_INJECTED_AS_TEXT.search(annotation))
    origin = typing.get_origin(annotation)
    if origin in {Annotated, typing.Union, UnionType}:
        parts = typing.get_args(annotation)
        return any(_is_injected(each) for each in parts if not isinstance(each, str))
    kind = origin or annotation
    return any(
        base.__name__ in _INJECTED.get(base.__module__.partition(".")[0], ())
        for base in (kind if isinstance(kind, type) else type(kind)).__mro__
    )


def _unseen_in(value: Any) -> Iterator[Any]:
    """Yield what a value's JSON leaves out. Raise if it has no JSON that says what it is."""
    parts: Any = ()
    if isinstance(value, Iterator):
        raise TypeError("Reading it would use it up.")
    if isinstance(value, BaseModel):
        dumped = value.model_dump()
        yield [item for name, item in value if name not in dumped], value.__pydantic_private__
        parts = [dumped]
    elif isinstance(value, Mapping):
        parts = [*value, *value.values()]
    elif isinstance(value, list | tuple | deque | Set):
        parts = value
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif hasattr(value, "get_secret_value"):
        yield value.get_secret_value()
    elif not isinstance(value, str | int | float | Enum | None):
        to_jsonable_python(value, bytes_mode="base64")
    for part in parts:
        yield from _unseen_in(part)


def _cannot_show(name: str, value: Any) -> Misconfigured:
    return Misconfigured(
        f"The argument {name!r}, a {type(value).__name__}, is not data that a reviewer can be "
        "shown. Pass JSON values, dataclasses or pydantic models, and a list in place of an "
        f"iterator. If the reviewer need not see it, use `@guarded(exclude=[{name!r}])`."
    )


def _converted(name: str, given: Any, edited: Any, adapter: TypeAdapter[Any] | None) -> Any:
    """Parts that the edit left alone keep their values. The annotation then checks the whole."""
    retyped, misfits = with_types_of({name: given}, {name: edited})
    if misfits:
        raise UnusableEdit(" ".join(misfits))
    if adapter is None:
        return retyped[name]
    try:
        value = adapter.validate_python(retyped[name], by_name=True)
    except ValidationError as error:
        causes = invalid_from(e | {"loc": (name, *e["loc"])} for e in error.errors())
        raise UnusableEdit(f"{causes.detail}.") from None
    except Exception as error:  # The function's own validators may raise anything.
        raise UnusableEdit(f"Checking {name} raised {type(error).__name__}.") from None
    as_typed = set(retyped[name]) if isinstance(value, Set) and _is_flat(edited) else retyped[name]
    before, after = to_json(as_typed), to_json(value)
    if not all(_is_kept(before, after, path) for path in differences(before, after)):
        raise UnusableEdit(f"The type of {name} would change it from what was approved.")
    return value


def _is_flat(edited: Any) -> bool:
    return isinstance(edited, list) and not any(isinstance(each, list | dict) for each in edited)


def _is_kept(before: Any, after: Any, path: tuple[str | int, ...]) -> bool:
    """Whether a difference is only one of spelling, or a field's default."""
    try:
        approved = value_at(before, path)
    except LookupError:
        return True
    with suppress(LookupError):
        made = value_at(after, path)
        for kind in (Decimal, datetime, time, timedelta, UUID):
            with suppress(ValidationError):
                read = TypeAdapter(kind).validate_python
                return bool(read(approved) == read(made))
    return False
