"""Keeping the settings that a run was started with, which LangGraph does not restore on resume."""

import contextvars
import copy
import dataclasses
import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeAlias, cast

from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel

from feedback.client.langgraph import pickles
from feedback.client.langgraph.checkpointers import Graph
from feedback.client.langgraph.internals import PRIVATE_KEYS, coerced_context, merged_config
from feedback.client.langgraph.options import GraphOptions

_LIMITS = ("recursion_limit", "max_concurrency")
_BREAKPOINTS = ("interrupt_before", "interrupt_after")
# These keys say where a run is, or which run it is. They are not kept, as the next run gets its
# own.
_PLACE = {"thread_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map", "task_id", "xai_run_id"}
_NOT_THE_USERS = (PRIVATE_KEYS, "__desk_")
_NOT_THE_USERS_METADATA = ("langgraph_", "desk_version", "desk_delivery", "desk_held_message")

#: Stands for a context that has no fields of its own, such as a string or a named tuple.
_WHOLE = "context"
_NO_DEFAULT: Any = object()

#: Pickled values by name. None stands for a value that could not be kept.
Kept: TypeAlias = dict[str, str | None]


@dataclass(frozen=True)
class RunSettings:
    config: RunnableConfig
    context: Any = None
    #: The call's own `interrupt_before` and `interrupt_after`.
    breakpoints: dict[str, Any] = field(default_factory=dict)
    #: The names of the values that were not kept, and that nothing has supplied since.
    missing: tuple[str, ...] = ()

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments of `stream` that stand for these settings."""
        return {"context": self.context} | dict.fromkeys(_BREAKPOINTS) | self.breakpoints

    @classmethod
    def of_call(cls, graph: Graph, config: RunnableConfig, arguments: Mapping[str, Any]) -> Self:
        breakpoints = {name: arguments[name] for name in _BREAKPOINTS if arguments.get(name)}
        # The context is coerced now, so that what its factories fill in is kept as the run saw it.
        context = coerced_context(graph.context_schema, arguments.get("context"))
        # The config is merged now, since tasks cannot see what the call inherits from a runnable
        # around it.
        whole: Any = merged_config(graph.config, config)
        inherited = {name: whole[name] for name in ("configurable", *_LIMITS) if name in whole}
        inherited |= {"metadata": dict(whole["metadata"]), "tags": _unbound(whole["tags"], graph)}
        return cls(cast(RunnableConfig, {**config, **inherited}), context, breakpoints)

    @classmethod
    def kept_by_the_desk(cls, carried: Mapping[str, Any], options: GraphOptions) -> Self:
        """The settings of a pause with no note.

        Release 0.1 stored what `carry` named in the desk.
        """
        configurable, context = _users(carried.get("configurable", {})), carried.get("context")
        if options.context is not None:
            context = options.context(configurable | (context or {}))
        return cls({"configurable": configurable}, context)


class KeptSettings(BaseModel):
    configurable: Kept
    metadata: Kept
    tags: list[str]
    limits: dict[str, int]
    breakpoints: dict[str, str | list[str]]
    #: `dict`, `whole`, the name of a class, or None for no context.
    context_kind: str | None
    context: Kept

    @classmethod
    def of(cls, settings: RunSettings, graph: Graph, options: GraphOptions) -> Self:
        def kept(values: Mapping[str, Any]) -> Kept:
            return {n: pickles.keep(n, v, secrets=n in options.carry) for n, v in values.items()}

        # An empty `Context` keeps the settings of the subgraph that pauses from passing for the
        # run's.
        config: Any = contextvars.Context().run(merged_config, graph.config, settings.config)
        metadata = _users(config["metadata"], _NOT_THE_USERS_METADATA)
        kind, fields = _kind_of(settings.context), _fields_of(settings.context)
        defaults = _plain_defaults(type(settings.context))
        return cls(
            configurable=kept(_users(config["configurable"])),
            metadata=kept(metadata),
            tags=[str(tag) for tag in config["tags"]],
            limits={name: config[name] for name in _LIMITS if config.get(name)},
            breakpoints=settings.breakpoints,
            context_kind=kind,
            context={
                name: text
                for name, text in kept(fields).items()
                # A plain default that cannot be kept is left out, since the class will supply it
                # again.
                if text is not None or fields[name] is not defaults.get(name, _NO_DEFAULT)
            },
        )

    def unsupplied(self, graph: Graph, options: GraphOptions) -> tuple[str, ...]:
        """The names that a resumer would miss. The context is built only if there may be some."""
        kind, bound = self._context_class(graph), _bound_to(graph)
        lost = [name for name, text in self.configurable.items() if text is None]
        lost += [n for n, text in self.context.items() if text is None and not _is_made(kind, n)]
        names = tuple(name for name in lost if name not in bound)
        if names and options.context is not None:
            with suppress(Exception):  # The pause must be filed all the same.
                return self.restored(graph, options).missing
        return names

    def restored(
        self, graph: Graph, options: GraphOptions, like: RunSettings | None = None
    ) -> RunSettings:
        """Rebuild the settings.

        `like` is a live call on the thread, and may supply what was not kept.
        """
        configurable, fields = _loaded(self.configurable), _loaded(self.context)
        made = _made_by_function(options, configurable | fields)
        supplied = _bound_to(graph) | _given_in(made)
        if like is not None:
            supplied |= _given(like.config.get("configurable", {})) | _given_in(like.context)
        lost = [name for name in self.configurable if name not in configurable]
        configurable |= {name: supplied[name] for name in lost if name in supplied}
        fields |= {n: supplied[n] for n in self.context if n not in fields and n in supplied}
        if isinstance(made, Mapping):
            made = {name: value for name, value in made.items() if name not in lost}
        context, missing = self._context(graph, fields, made)
        config = {
            "configurable": configurable,
            "metadata": _loaded(self.metadata),
            "tags": _unbound(self.tags, graph),
            **self.limits,
        }
        missing += [name for name in lost if name not in configurable]
        return RunSettings(cast(RunnableConfig, config), context, self.breakpoints, (*missing,))

    def _context(self, graph: Graph, fields: dict[str, Any], made: Any) -> tuple[Any, list[str]]:
        """The context and its missing fields.

        Kept fields win over those of the `context` function.
        """
        lost = [name for name in self.context if name not in fields]
        if self.context_kind is None:
            return made or None, []
        if self.context_kind == "whole":
            return fields.get(_WHOLE, made), lost if made is None else []
        if made is not None and not isinstance(made, Mapping):
            return _with_fields(copy.copy(made), fields), lost
        if self.context_kind == "dict":
            return {**(made or {}), **dict.fromkeys(lost), **fields}, lost
        if (kind := self._context_class(graph)) is None:
            return None, [f"{_WHOLE} (its class, {self.context_kind}, is not imported here)"]
        missing = [name for name in lost if not _is_made(kind, name)]
        return _built(kind, {**(made or {}), **fields, **dict.fromkeys(missing)}), missing

    def _context_class(self, graph: Graph) -> type | None:
        if self.context_kind is None or ":" not in self.context_kind:
            return None
        schema = graph.context_schema
        if self.context_kind.endswith(f":{getattr(schema, '__qualname__', '')}"):
            return schema
        return pickles.class_named(self.context_kind) or (schema if _declared(schema) else None)


def cannot_restore(names: tuple[str, ...]) -> str:
    return (
        f"The run was started with {', '.join(f'`{name}`' for name in names)}, which cannot be "
        "stored, being a live object or a secret. Nothing is resumed without it. Supply it where "
        "the graph is resumed: by the `context` function of `supervise`, by `with_config`, "
        "or by the field's `default_factory`."
    )


def _users(values: Mapping[str, Any], ours: tuple[str, ...] = _NOT_THE_USERS) -> dict[str, Any]:
    return {n: v for n, v in values.items() if n not in _PLACE and not str(n).startswith(ours)}


def _loaded(kept: Kept) -> dict[str, Any]:
    values = {}
    for name, text in kept.items():
        with suppress(pickles.CannotKeep):
            if text is not None:
                values[name] = pickles.load(text)
    return values


def _made_by_function(options: GraphOptions, kept: dict[str, Any]) -> Any:
    if options.context is None:
        return None
    return options.context({n: v for n, v in kept.items() if n in (options.carry or kept)})


def _bound_to(graph: Graph) -> dict[str, Any]:
    return _given((graph.config or {}).get("configurable", {}))


def _unbound(tags: list[str], graph: Graph) -> list[str]:
    """The tags without the graph's own, which LangGraph adds to each call."""
    return [tag for tag in tags if tag not in ((graph.config or {}).get("tags") or ())]


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that can replace a lost one. A lost value was never None or empty."""
    return {name: value for name, value in values.items() if not _is_empty(value)}


def _given_in(context: Any) -> dict[str, Any]:
    defaults = _plain_defaults(type(context))
    fields = _given(_fields_of(context))
    return {n: value for n, value in fields.items() if value is not defaults.get(n, _NO_DEFAULT)}


def _is_empty(value: Any) -> bool:
    return value is None or (type(value) in (str, list, tuple, dict, set) and not value)


def _kind_of(context: Any) -> str | None:
    if context is None:
        return None
    if type(context) is dict:
        return "dict" if all(isinstance(name, str) for name in context) else "whole"
    kind: Any = type(context)
    is_object = hasattr(context, "__dict__") and kind.__new__ is object.__new__
    has_fields = is_object or dataclasses.is_dataclass(context)
    return pickles.name_of(type(context)) if has_fields else "whole"


def _fields_of(context: Any) -> dict[str, Any]:
    match _kind_of(context):
        case None:
            return {}
        case "whole":
            return {_WHOLE: context}
        case "dict":
            return dict(context)
    kind = type(context)
    if isinstance(context, BaseModel):
        fields = dict(context) | (context.__pydantic_private__ or {})
    else:
        names = [*_declared(kind), *getattr(context, "__dict__", ())]
        fields = {name: getattr(context, name) for name in names if hasattr(context, name)}
    return {name: value for name, value in fields.items() if not _is_cached(kind, name)}


def _is_cached(kind: type, name: str) -> bool:
    return isinstance(inspect.getattr_static(kind, name, None), cached_property)


def _can_be_constructed(kind: Any) -> bool:
    """Whether it is a dataclass that takes only its fields, with no `InitVar` to be given again."""
    is_dataclass = dataclasses.is_dataclass(kind)
    return is_dataclass and inspect.signature(kind).parameters.keys() <= _declared(kind).keys()


def _declared(kind: Any) -> dict[str, Any]:
    """The fields of a dataclass or model. Each has a `default` and a `default_factory`."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind.model_fields | kind.__private_attributes__
    is_dataclass = isinstance(kind, type) and dataclasses.is_dataclass(kind)
    return {each.name: each for each in dataclasses.fields(kind)} if is_dataclass else {}


def _plain_defaults(kind: type) -> dict[str, Any]:
    return {name: declared.default for name, declared in _declared(kind).items()}


def _is_made(kind: type | None, name: str) -> bool:
    """Whether the class makes this field itself, by a factory or as it is constructed."""
    declared = _declared(kind).get(name)
    factory = getattr(declared, "default_factory", None)
    if callable(factory):
        return factory not in (list, dict, set, tuple, str)
    if isinstance(declared, dataclasses.Field):
        return not declared.init and _can_be_constructed(kind)
    return _can_be_constructed(kind) and (hasattr(kind, "__post_init__") or name.startswith("_"))


def _built(kind: type, fields: dict[str, Any]) -> Any:
    """Build the context, and then set its fields again, so that no conversion applies twice."""
    if issubclass(kind, BaseModel):
        declared = _declared(kind)
        known = fields if kind.model_config.get("extra") == "allow" else fields.keys() & declared
        return _with_fields(
            kind.model_construct(**{name: fields[name] for name in known if name[0] != "_"}),
            {name: fields[name] for name in known if name[0] == "_"},
        )
    declared = _declared(kind)
    own = {name: value for name, value in fields.items() if name in declared}
    if _can_be_constructed(kind):
        context = kind(**{name: value for name, value in own.items() if declared[name].init})
    else:
        context = object.__new__(kind)
        absent = (each for each in declared.values() if each.name not in own)
        own |= {f.name: f.default_factory() for f in absent if callable(f.default_factory)}
    getattr(context, "__dict__", {}).update({n: v for n, v in fields.items() if n not in declared})
    return _with_fields(context, own)


def _with_fields(context: Any, fields: dict[str, Any]) -> Any:
    private = getattr(context, "__pydantic_private__", None)
    for name, value in fields.items():
        if private is not None and name.startswith("_"):
            private[name] = value
        else:
            object.__setattr__(context, name, value)  # The class may be frozen.
    return context
