"""The one module that imports langgraph-xai: a store and a plugin that feed a `RunCollector`.

Decisions and evidence reach only a plugin, and everything else only a store. Both only note what
they are given, because the library calls them within the agent's run and hides what they raise.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, Protocol

from langchain_core.runnables.config import var_child_runnable_config
from langgraph_xai import (
    Decision,
    Evidence,
    Execution,
    ProvenanceLink,
    ProvenanceStore,
    SemanticArtifact,
    XAIRuntime,
)

from feedback.client.concurrency import in_thread
from feedback.client.errors import Misconfigured, Unavailable
from feedback.client.wire.provenance import RecordKind

_KINDS = ((Decision, RecordKind.DECISION), (Evidence, RecordKind.EVIDENCE))


class Collector(Protocol):
    def saw_execution(self, execution: Any) -> None: ...

    def saw(self, kind: RecordKind, record: Any, *, task: str = "") -> None: ...

    def flush(self) -> bool: ...


def check_runtime(runtime: object) -> None:
    if not isinstance(runtime, XAIRuntime):
        raise Misconfigured(f"`xai_runtime` takes an XAIRuntime, not {type(runtime).__name__}.")


def attach(runtime: XAIRuntime, collector: Collector) -> None:
    """Add the plugin and the store.

    Repeating this wraps a store that the author registered later.
    """
    if not any(isinstance(plugin, _Plugin) for plugin in runtime.plugins.plugins):
        runtime.plugins.add(_Plugin(collector))
    store = link = runtime.registry.get(ProvenanceStore)  # type: ignore[type-abstract]
    while isinstance(link, _Store) and link.collector is not collector:
        link = link.inner
    if not isinstance(link, _Store):
        runtime.register(ProvenanceStore, _Store(collector, store))  # type: ignore[type-abstract]


def _current_task() -> str:
    """The namespace of the LangGraph task that is running here: `node:id|inner:id`."""
    config = var_child_runnable_config.get() or {}
    return str(config.get("metadata", {}).get("langgraph_checkpoint_ns", ""))


class _Store(ProvenanceStore):
    """Wraps the runtime's own store, which still gets every write and answers every query."""

    def __init__(self, collector: Collector, inner: ProvenanceStore | None) -> None:
        self.collector, self.inner = collector, inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    async def write(self, item: Any) -> None:
        # Events are left out: each repeats a record that the execution holds.
        if isinstance(item, Execution):
            self.collector.saw_execution(item)
        elif isinstance(item, ProvenanceLink):
            self.collector.saw(RecordKind.LINK, item)
        if self.inner is not None:
            await self.inner.write(item)

    async def get(self, entity_id: str) -> Any:
        return None if self.inner is None else await self.inner.get(entity_id)

    async def query(self, query: Any) -> AsyncIterator[Any]:
        if self.inner is not None:
            async for item in self.inner.query(query):
                yield item

    async def parents(self, entity_id: str, *, context: Any) -> Sequence[ProvenanceLink]:
        return () if self.inner is None else await self.inner.parents(entity_id, context=context)

    async def children(self, entity_id: str, *, context: Any) -> Sequence[ProvenanceLink]:
        return () if self.inner is None else await self.inner.children(entity_id, context=context)

    async def close(self) -> None:
        if self.inner is not None:
            await self.inner.close()


class _Plugin:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector

    async def record(self, artifact: SemanticArtifact) -> None:
        for model, kind in _KINDS:
            if isinstance(artifact, model):
                self._collector.saw(kind, artifact, task=_current_task())

    async def flush(self) -> None:
        if not await in_thread(self._collector.flush):
            raise Unavailable("Some provenance has not reached the desk. The log says why.")

    async def close(self) -> None:
        """There is nothing to do, because the runtime has just flushed."""
