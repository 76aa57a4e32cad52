"""The one module that imports langgraph-xai: a store and a plugin that feed a `Tap`.

Decisions and evidence reach only a plugin, and all else only a store. Both do no more than note
what they are given: the library calls them within the agent's run, and hides what they raise.
"""

from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from feedback.client.xai.collector import RunCollector

_KINDS = ((Decision, RecordKind.DECISION), (Evidence, RecordKind.EVIDENCE))


def check_runtime(runtime: object) -> None:
    if not isinstance(runtime, XAIRuntime):
        raise Misconfigured(f"`xai_runtime` takes an XAIRuntime, not {type(runtime).__name__}.")


def attach(runtime: XAIRuntime, tap: "RunCollector") -> None:
    """Safe to repeat, which is how a store that its author registered later gets tapped too."""
    if not any(isinstance(plugin, _Plugin) for plugin in runtime.plugins.plugins):
        runtime.plugins.add(_Plugin(tap))
    store = link = runtime.registry.get(ProvenanceStore)  # type: ignore[type-abstract]
    while isinstance(link, _Store) and link.tap is not tap:
        link = link.inner
    if not isinstance(link, _Store):
        runtime.register(ProvenanceStore, _Store(tap, store))  # type: ignore[type-abstract]


def current_task() -> str:
    """The namespace of the LangGraph task that is running here: `node:id|inner:id`."""
    config = var_child_runnable_config.get() or {}
    return str(config.get("metadata", {}).get("langgraph_checkpoint_ns", ""))


class _Store(ProvenanceStore):
    """Stands before the runtime's own store, which goes on getting and answering everything."""

    def __init__(self, tap: "RunCollector", inner: ProvenanceStore | None) -> None:
        self.tap, self.inner = tap, inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    async def write(self, item: Any) -> None:
        # Events are left out: each repeats a record that the execution holds.
        if isinstance(item, Execution):
            self.tap.saw_execution(item)
        elif isinstance(item, ProvenanceLink):
            self.tap.saw(RecordKind.LINK, item)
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
    def __init__(self, tap: "RunCollector") -> None:
        self._tap = tap

    async def record(self, artifact: SemanticArtifact) -> None:
        for model, kind in _KINDS:
            if isinstance(artifact, model):
                self._tap.saw(kind, artifact, task=current_task())

    async def flush(self) -> None:
        if not await in_thread(self._tap.flush):
            raise Unavailable("Some provenance has not reached the desk. The log says why.")

    async def close(self) -> None:
        """The runtime has just flushed."""
