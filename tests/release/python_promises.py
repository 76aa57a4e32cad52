"""What the public modules promise.

A name in such a module is promised if the user docs show it, or if it is the type of something
promised. Of a promised class, the promised members are those that the docs show, every field of a
wire type, every value of an enum and every method of a protocol.

As a program, this prints the promises of the modules named, and reads the shown names from stdin.
"""

import dataclasses
import enum
import inspect
import re
import sys
from importlib import import_module

from pydantic import BaseModel

from tests.release.promises import Promise, as_text

_OURS = ("feedback.", "notifications.")
#: The docs show these as syntax, such as `with` or `if`, and not by name.
_SPECIAL = ("call", "bool", "iter", "aiter", "enter", "aenter", "getattr", "getitem", "len")
_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def python_promises(modules, shown):
    """`shown` is the identifiers in the docs. What several modules export is described once."""
    exports = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(import_module, modules)
        for name in getattr(module, "__all__", None) or _defined_in(module)
    }
    promised, described = _with_their_types(exports, shown), {}
    for subject, thing in exports.items():
        if subject not in promised:
            continue
        yield Promise(subject, "+", "exists")
        if inspect.isclass(thing) and described.setdefault(thing, subject) is subject:
            yield from _class(subject, thing, shown)
        elif inspect.isfunction(thing) and described.setdefault(thing, subject) is subject:
            yield from _function(subject, thing, shown)


def _defined_in(module):
    """For a module with no `__all__`: its own classes and functions, and its annotated values."""
    defined = inspect.getmembers(module, lambda it: inspect.isclass(it) or inspect.isfunction(it))
    own = [name for name, thing in defined if thing.__module__ == module.__name__]
    return [name for name in [*own, *inspect.get_annotations(module)] if _is_public(name)]


def _with_their_types(exports, shown):
    """The exports that the docs show, and those that their annotations lead to."""
    found, names = set(), set(shown)
    while new := {each for each in exports if each.rpartition(".")[2] in names} - found:
        found |= new
        annotations = [each for subject in new for each in _annotations(exports[subject], shown)]
        names.update(re.findall(r"\w+", str(annotations)))
    return found


def _annotations(thing, shown):
    if inspect.isfunction(thing):
        yield from inspect.get_annotations(thing).values()
    elif inspect.isclass(thing):
        if issubclass(thing, BaseModel):
            yield from (field.annotation for field in thing.model_fields.values())
        elif dataclasses.is_dataclass(thing):
            yield from (each.type for each in dataclasses.fields(thing) if each.name in shown)
        for name in _member_names(thing, shown):
            member = getattr(thing, name)
            if inspect.isfunction(function := getattr(member, "fget", member)):
                yield from _annotations(function, shown)
    else:
        yield type(thing)


def _class(subject, kind, shown):
    for base in kind.__mro__[1:]:
        if issubclass(base, Exception):
            yield Promise(subject, "+", f"is caught as {base.__name__}")
    if issubclass(kind, enum.Enum):
        yield from (Promise(subject, "+", f"has {each.name} = {each.value!r}") for each in kind)
    elif issubclass(kind, BaseModel):
        yield from _fields(subject, kind)
    elif dataclasses.is_dataclass(kind):
        names = (field.name for field in dataclasses.fields(kind))
        yield from (Promise(subject, "+", f"has {name}") for name in names if name in shown)
    if kind.__name__ in shown and getattr(kind.__init__, "__module__", "").startswith(_OURS):
        yield from _parameters(subject, inspect.signature(kind), shown)
    yield from _members(subject, kind, shown)


def _fields(subject, model):
    for name, field in model.model_fields.items():
        yield Promise(subject, "+", f"has {name}")
        if field.is_required():
            yield Promise(subject, "!", f"{name} is required")


def _members(subject, kind, shown):
    for name in _member_names(kind, shown):
        member = inspect.getattr_static(kind, name)
        yield Promise(subject, "+", f"has {name}")
        if _must_be_implemented(kind, name):
            yield Promise(subject, "!", f"{name} must be implemented")
        if inspect.isfunction(function := getattr(member, "__func__", member)):
            is_bound = not isinstance(member, staticmethod)
            yield from _function(f"{subject}.{name}", function, shown, is_bound=is_bound)


def _member_names(kind, shown):
    """Not those that a library's base class brings: they are the library's to promise."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith(_OURS)]
    public = {name for base in ours for name in vars(base) if _is_public(name)}
    return {n for n in public if n in shown or n.startswith("__") or _must_be_implemented(kind, n)}


def _must_be_implemented(kind, name):
    is_abstract = getattr(inspect.getattr_static(kind, name), "__isabstractmethod__", False)
    return is_abstract or getattr(kind, "_is_protocol", False)


def _is_public(name):
    return not name.startswith(("_", "model_")) or name in {f"__{each}__" for each in _SPECIAL}


def _function(subject, function, shown, *, is_bound=False):
    signature = inspect.signature(function)
    yield Promise(subject, "+", "is async" if inspect.iscoroutinefunction(function) else "is plain")
    parameters = list(signature.parameters.values())[is_bound:]
    yield from _parameters(subject, signature.replace(parameters=parameters), shown)


def _parameters(subject, signature, shown):
    """A parameter is left out only if it is optional and the docs do not show it."""
    for place, parameter in enumerate(signature.parameters.values(), start=1):
        name = parameter.name
        if parameter.kind in {parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD}:
            yield Promise(subject, "+", f"takes {parameter.kind.description} arguments")
            continue
        if parameter.default is not parameter.empty and name not in shown:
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
    sys.stdout.write(as_text(python_promises(sys.argv[1:], set(sys.stdin.read().split()))))
