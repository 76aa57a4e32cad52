"""The promises of a module's `__all__`. As a program, it prints those of the modules named."""

import dataclasses
import enum
import inspect
import sys
from importlib import import_module

from pydantic import BaseModel

from tests.release.promises import Promise, as_text

_OURS = "feedback."
_SPECIAL = ("call", "bool", "iter", "aiter", "enter", "aenter", "getattr", "getitem", "len")
_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def python_promises(*modules):
    """What several modules export is described once, under the first."""
    described = {}
    for module in map(import_module, modules):
        for name in module.__all__:
            subject, thing = f"{module.__name__}.{name}", getattr(module, name)
            yield Promise(subject, "+", "exists")
            has_signature = inspect.isclass(thing) or inspect.isfunction(thing)
            if has_signature and described.setdefault(thing, subject) is subject:
                yield from (_class if inspect.isclass(thing) else _function)(subject, thing)


def _class(subject, kind):
    for base in kind.__mro__[1:]:
        if issubclass(base, Exception):
            yield Promise(subject, "+", f"is caught as {base.__name__}")
    if issubclass(kind, enum.Enum):
        yield from (Promise(subject, "+", f"has {each.name} = {each.value!r}") for each in kind)
    elif issubclass(kind, BaseModel):
        yield from _fields(subject, kind)
    elif dataclasses.is_dataclass(kind):
        yield from (Promise(subject, "+", f"has {f.name}") for f in dataclasses.fields(kind))
        yield from _parameters(subject, inspect.signature(kind))
    elif getattr(kind.__init__, "__module__", "").startswith(_OURS):
        yield from _parameters(subject, inspect.signature(kind))
    yield from _members(subject, kind)


def _fields(subject, model):
    for name, field in model.model_fields.items():
        yield Promise(subject, "+", f"has {name}")
        if field.is_required():
            yield Promise(subject, "!", f"{name} is required")


def _members(subject, kind):
    """Not those that a library's base class brings: they are the library's to promise."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith(_OURS)]
    for name in {name for base in ours for name in vars(base) if _is_public(name)}:
        member = inspect.getattr_static(kind, name)
        yield Promise(subject, "+", f"has {name}")
        if getattr(kind, "_is_protocol", False) or getattr(member, "__isabstractmethod__", False):
            yield Promise(subject, "!", f"{name} must be implemented")
        if inspect.isfunction(function := getattr(member, "__func__", member)):
            is_bound = not isinstance(member, staticmethod)
            yield from _function(f"{subject}.{name}", function, is_bound=is_bound)


def _is_public(name):
    return not name.startswith(("_", "model_")) or name in {f"__{each}__" for each in _SPECIAL}


def _function(subject, function, *, is_bound=False):
    signature = inspect.signature(function)
    yield Promise(subject, "+", "is async" if inspect.iscoroutinefunction(function) else "is plain")
    parameters = list(signature.parameters.values())[is_bound:]
    yield from _parameters(subject, signature.replace(parameters=parameters))


def _parameters(subject, signature):
    for place, parameter in enumerate(signature.parameters.values(), start=1):
        name = parameter.name
        if parameter.kind in {parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD}:
            yield Promise(subject, "+", f"takes {parameter.kind.description} arguments")
            continue
        if parameter.kind in _BY_POSITION:
            yield Promise(subject, "+", f"takes {name} in place {place}")
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield Promise(subject, "+", f"takes {name}")
        if parameter.default is parameter.empty:
            yield Promise(subject, "!", f"{name} is required")
        elif isinstance(parameter.default, str | int | float):
            yield Promise(subject, "+", f"defaults {name} to {parameter.default!r}")


if __name__ == "__main__":
    sys.stdout.write(as_text(python_promises(*sys.argv[1:])))
