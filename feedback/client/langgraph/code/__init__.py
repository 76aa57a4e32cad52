"""Fingerprinting the user's code that leads to a question, as digests by name.

The walk starts at a node and follows live objects: what each function names, closes over or has as
a default. It passes through library code only to find the user's functions inside it. Checkpoints
store the digests, so a change to how they are made holds the answers of paused threads.
"""

import inspect
import logging
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial, partialmethod
from importlib import import_module
from importlib.util import find_spec, resolve_name
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from pydantic import BaseModel

from feedback.client.langgraph.code.constants import spell
from feedback.client.langgraph.code.objects import (
    cells_of,
    class_of,
    code_in,
    declared_on,
    file_of,
    functions_within,
    globals_of,
    name_of,
    own_attributes,
    parameters_of,
)
from feedback.client.langgraph.code.syntax import digest, source_of, syntax_of
from feedback.client.langgraph.internals import is_task_function

logger = logging.getLogger(__name__)

_FRAMEWORKS = ("langgraph", "langchain", "langsmith", "deepagents", "pydantic", "feedback.client")
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<frozen ", "<attrs ")
_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")
_OPERATORS = "call bool getattr getitem contains iter enter exit aenter aexit eq lt le gt ge"
#: Methods that run without being named.
_IMPLICIT = frozenset(f"__{name}__" for name in _OPERATORS.split())
_ASKING = {"interrupt", "ask_approval", "interrupt_on", "HumanInTheLoopBridge"}
_COLLECTIONS = (tuple, frozenset, list, set, dict, MappingProxyType)


def code_behind(
    graph: Pregel[Any, Any, Any, Any], path: Sequence[str], tools: Collection[str] | None = None
) -> dict[str, str]:
    """Digests of the functions and plain constants that run again when this node is resumed.

    `path` has the names of the nodes, or the entrypoint and tasks, from `graph` down to the one
    that asks. `tools` are those that a `ToolNode` there was called for, and None means all.
    """
    packages: set[str] = set()
    while True:
        known, walk = len(packages), _Walk(packages, tools)
        walk.along(graph, path)
        if len(packages) == known:
            return {name: digest(" ".join(sorted(of))) for name, of in sorted(walk.found.items())}


class _Walk:
    def __init__(self, packages: set[str], tools: Collection[str] | None) -> None:
        self.found: defaultdict[str, set[str]] = defaultdict(set)
        #: `packages` are the installed packages that supply a node or a tool, and so count as the
        #: user's.
        self._packages, self._tools = packages, tools
        self._queue: deque[tuple[Any, str]] = deque()
        self._seen: dict[int, Any] = {}
        #: The nodes and tasks that the code so far can start, each with its graph's schemas.
        self._steps: list[tuple[str, Any, list[Any]]] = []
        # A holder is one of the user's modules, classes or objects, kept with the names already
        # looked up on it. Types are unknown, so an attribute that any function names is looked up
        # on every holder.
        self._holders: dict[int, tuple[Any, set[str]]] = {}
        self._attributes: set[str] = set(_IMPLICIT)
        self._variables: set[str] = set()
        self._unsteady: set[str] = set()
        self._globals: set[str] = set()
        self._passing_through = False

    def along(self, graph: Any, path: Sequence[str]) -> None:
        self._visit(graph, "")
        for depth, name in enumerate(path):
            self._passing_through = depth < len(path) - 1
            # The walk cannot see a graph that a function builds, but it has followed that graph's
            # nodes by name.
            if chosen := [step for step in self._steps if step[0] == name]:
                self._steps = []
                self._enter(chosen)
            elif depth == 0:
                return
        self._look_below(self._steps, {id(graph): graph})

    def _look_below(self, steps: list[tuple[str, Any, list[Any]]], above: dict[int, Any]) -> bool:
        """The path may stop short of the question, so add each step below it that can ask."""
        any_asks = False
        for step in steps:
            if id(step[1]) not in above:
                below = _Walk(self._packages, None)
                below._enter([step])
                asks = below._look_below(below._steps, above | {id(s[1]): s for s in steps})
                if asks or _ASKING & (below._globals | below._attributes):
                    any_asks = True
                    for name, digests in below.found.items():
                        self.found[name] |= digests
        return any_asks

    def _enter(self, steps: list[tuple[str, Any, list[Any]]]) -> None:
        for name, runnable, schemas in steps:
            self._queue.append((runnable, name))
            self._adopt(runnable)
            for schema in schemas:
                self._hold(schema)
        while self._queue:
            while self._queue:
                self._safely(self._visit, *self._queue.popleft())
            for holder, tried in list(self._holders.values()):
                names = self._attributes - tried
                tried |= names
                self._safely(self._read, holder, names)

    def _safely(self, action: Any, *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception:
            logger.debug("Part of a node's code could not be read.", exc_info=True)

    def _note(self, value: Any, name: str, *, under: str = "", containers: bool = False) -> None:
        """Record a value that the user's code names if it is plain, and follow it if it is code."""
        called = name.rpartition(".")[2]
        text = None if called in self._unsteady else spell(value, called, containers=containers)
        if text is not None:
            self.found[under or name].add(f"{name}={text}")
        self._queue.append((value, name))

    def _visit(self, value: Any, name: str) -> None:
        # `isinstance` would wake a lazy proxy, by asking for its `__class__`.
        kind = type(value)
        if id(value) in self._seen or kind in (str, int, float, bool):
            return
        self._seen[id(value)] = value
        if kind is FunctionType:
            self._function(value, name)
        elif kind is MethodType:
            self._follow((value.__func__, value.__self__), name)
        elif issubclass(kind, partial | partialmethod):
            self._partial(value, name)
        elif issubclass(kind, property | cached_property):
            self._follow([value.fget if issubclass(kind, property) else value.func], name)
        elif kind in _COLLECTIONS:
            self._follow(code_in(value), name)
        elif issubclass(kind, Pregel):
            state = getattr(getattr(value, "builder", None), "state_schema", None)
            schemas = [state, value.context_schema]
            self._steps += [(key, node.bound, schemas) for key, node in value.nodes.items()]
        elif issubclass(kind, type):
            self._class(value)
        else:
            self._object(value, name)

    def _follow(self, values: Iterable[Any], name: str) -> None:
        self._queue.extend((value, name) for value in values)

    def _function(self, function: FunctionType, known_as: str) -> None:
        code, wrapped = function.__code__, vars(function).get("__wrapped__")
        self._follow([wrapped, *dict(getattr(function, "registry", {})).values()], known_as)
        cells = dict(cells_of(function))
        if not self._is_users(function):
            self._globals.add(code.co_name)
            self._follow(cells.values(), known_as)
            return
        syntax = syntax_of(code)
        self.found[name := name_of(function, known_as)].add(syntax.digest)
        variables = syntax.variables | syntax.source.variables
        self._variables |= variables
        self._unsteady |= syntax.source.unsteady
        self._attributes |= syntax.attributes
        self._globals.update(syntax.globals)
        for called, value in (dict(globals_of(function, syntax)) | cells).items():
            if called not in variables and not called.startswith("__"):
                self._note(value, called)
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = zip(positional, reversed(function.__defaults__ or ()), strict=False)
        for called, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
            self._note(value, called, under=name)
        for module in syntax.imports:
            self._import(module, function.__globals__.get("__package__"))

    def _import(self, module: str, package: str | None) -> None:
        """Import what a function imports, so that digests are the same before it has run."""
        with suppress(Exception, SystemExit):
            module = resolve_name(module, package)
            top = module.partition(".")[0]
            if (spec := find_spec(top)) is not None:
                places = [spec.origin] if spec.origin else spec.submodule_search_locations or []
                if any(self._is_users_file(place, module) for place in places):
                    self._follow([import_module(module), import_module(top)], module)

    def _partial(self, bound: Any, known_as: str) -> None:
        self._follow([bound.func], known_as)
        function = inspect.unwrap(getattr(bound.func, "__func__", bound.func))
        if type(function) is not FunctionType or not self._is_users(function):
            self._follow([*bound.args, *bound.keywords.values()], known_as)
            return
        names = function.__code__.co_varnames[type(bound.func) is MethodType :]
        names += ("args",) * len(bound.args)
        for called, value in (*zip(names, bound.args, strict=False), *bound.keywords.items()):
            self._note(value, called, under=name_of(function, known_as))

    def _class(self, kind: type) -> None:
        """A class that is named may be called, which runs its constructors and validators."""
        if not self._hold(kind):
            return
        names = set(_CONSTRUCTORS)
        if issubclass(kind, BaseModel):
            checks = kind.__pydantic_decorators__
            names |= {*checks.field_validators, *checks.model_validators, *kind.model_fields}
        self._read(kind, names)

    def _object(self, value: Any, name: str) -> None:
        kind, own = type(value), own_attributes(value)
        if is_task_function(kind, own):
            self._steps.append((own.get("__name__", name), own["func"], []))
            return
        self._hold(value)
        if issubclass(kind, ModuleType):
            return
        wraps = value.__func__ if kind in (staticmethod, classmethod) else own.get("__wrapped__")
        self._follow([wraps], name)
        if any(base.__name__ == "AgentMiddleware" for base in kind.__mro__):
            self._middleware(value, own)
        elif issubclass(kind, Runnable):
            self._runnable(value, own, name)

    def _runnable(self, runnable: Any, own: dict[str, Any], name: str) -> None:
        parts = list(own.values())
        if isinstance(runnable, ToolNode):
            tools = runnable.tools_by_name
            parts = [part for part in parts if part is not tools]
            called = [tools[each] for each in sorted(self._tools or ()) if each in tools]
            everything = self._tools is None or (self._passing_through and not called)
            parts += tools.values() if everything else called
        for part in ("func", "afunc", "coroutine"):
            self._adopt(own.get(part))
        is_users = self._is_users(type(runnable))
        self._follow((part for part in parts if callable(part) or not is_users), name)

    def _middleware(self, middleware: Any, own: dict[str, Any]) -> None:
        """Note the arguments that a middleware kept, except a library's own defaults."""
        for base in type(middleware).__mro__:
            for name, default in parameters_of(base).items():
                if name not in own or f".{name}" in self._variables:
                    continue
                value, plain_default = own[name], spell(default)
                if name == "interrupt_on":
                    self._globals.add(name)
                    if self._tools is not None and not self._passing_through:
                        value = {tool: value[tool] for tool in self._tools if tool in value}
                if self._is_users(base) or plain_default is None or spell(value) != plain_default:
                    label = f"{type(middleware).__name__}.{name}"
                    self._note(value, label, containers=True)
                    self._follow(functions_within(value), label)

    def _hold(self, holder: Any) -> bool:
        """Keep one of the user's modules, classes or objects, to look attributes up on it."""
        if id(holder) in self._holders:
            return True
        is_module = issubclass(type(holder), ModuleType)
        owners = [holder] if is_module else class_of(holder).__mro__
        if not (users := [owner for owner in owners if self._is_users(owner)]):
            return False
        self._holders[id(holder)] = holder, set()
        for owner in users:
            source = source_of(file_of(owner))
            self._variables |= {f".{name}" for name in source.variables} if is_module else set()
            self._variables |= source.variables
            self._unsteady |= source.unsteady
        if not is_module:
            # A library calls the methods that override its own. A middleware's hooks are left out,
            # because they run as other nodes.
            libraries = [base for base in owners[:-1] if base not in users]
            hooks = (vars(base) for base in libraries if base.__name__ == "AgentMiddleware")
            inherited = {name for base in libraries for name in vars(base)}.difference(*hooks)
            for owner in users:
                overriding = (name for name in vars(owner) if name in inherited)
                methods = (vars(owner)[name] for name in overriding if not name.startswith("__"))
                self._follow((m for m in methods if type(m) is FunctionType), owner.__name__)
        return True

    def _read(self, holder: Any, names: set[str]) -> None:
        names = {name for name in names if f".{name}" not in self._variables}
        if issubclass(type(holder), ModuleType):
            for name in sorted(names & vars(holder).keys()):
                if not name.startswith("__"):
                    self._note(vars(holder)[name], name)
            return
        kind = class_of(holder)
        own = declared_on(kind) if holder is kind else own_attributes(holder)
        members = [vars(base) for base in kind.__mro__ if self._is_users(base)]
        for name in sorted(names.intersection(set(own).union(*members))):
            values = [each[name] for each in members if name in each]
            if name in own and not any(type(value) is cached_property for value in values):
                values = [own[name]]
            elif values and type(values[0]) is MemberDescriptorType and holder is not kind:
                values = [getattr(holder, name, None)]
            if not name.startswith("__") or name in _IMPLICIT or name in _CONSTRUCTORS:
                for value in values[:1]:
                    self._note(value, f"{kind.__name__}.{name}")
                self._follow(filter(callable, values[1:]), name)  # For `super()`.

    def _adopt(self, function: Any) -> None:
        """Count a node's or tool's package as the user's, since an app may be installed."""
        while type(function) in (partial, MethodType):
            function = function.func if type(function) is partial else function.__func__
        if type(function) is FunctionType:
            module = str(inspect.unwrap(function).__module__)
            if not self._is_users(inspect.unwrap(function)):
                self._packages.update({module.partition(".")[0]} - sys.stdlib_module_names)

    def _is_users(self, thing: Any) -> bool:
        if type(thing) is FunctionType:
            generated = thing.__code__.co_qualname.startswith("__create_fn__")  # From `dataclass`.
            module = str(thing.__globals__.get("__name__"))
            return not generated and self._is_users_file(thing.__code__.co_filename, module)
        name = thing.__name__ if issubclass(type(thing), ModuleType) else thing.__module__
        return self._is_users_file(file_of(thing), str(name))

    def _is_users_file(self, filename: str, module: str) -> bool:
        top = module.partition(".")[0]
        if "site-packages" in filename or "dist-packages" in filename:
            return top in self._packages and not module.startswith(_FRAMEWORKS)
        if filename in ("", "built-in", "frozen"):
            return top not in sys.stdlib_module_names and not module.startswith(_FRAMEWORKS)
        return not filename.startswith(_STANDARD_LIBRARY) and not module.startswith(
            "feedback.client"
        )
