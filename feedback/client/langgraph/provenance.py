"""Having langgraph-xai record a supervised graph's runs, and tying its pauses to them."""

import uuid
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from feedback.client.langgraph.options import GraphOptions
from feedback.client.threads import ThreadDesk
from feedback.client.wire.events import FeedbackProvenanceReference
from feedback.client.xai.collector import collector_of

#: The key, in a checkpoint's metadata, of the run that wrote the checkpoint.
RUN_MARK = "langgraph_xai_run_id"


@dataclass(frozen=True)
class Recording:
    """One call of a graph, whose records go to the desk that the call is made for."""

    runtime: Any
    graph_name: str
    run_id: str

    @classmethod
    def start(cls, options: GraphOptions, desk: ThreadDesk, config: RunnableConfig) -> Self | None:
        if (runtime := options.xai_runtime) is None:
            return None
        # Within a call that is being recorded, the library starts no other run.
        outer = runtime.current_run
        named = outer.run_id if outer else (config.get("metadata") or {}).get("xai_run_id")
        run_id = str(uuid.UUID(str(named)) if named else uuid.uuid4())
        collector_of(runtime).route(run_id, desk)
        return cls(runtime, options.name, run_id)

    def marked(self, config: RunnableConfig) -> RunnableConfig:
        marks = {"xai_run_id": self.run_id, "xai_graph_id": self.graph_name}
        return {**config, "metadata": {**(config.get("metadata") or {}), **marks}}


def unwrapped(graph: Any) -> tuple[Any, Any]:
    """The graph and runtime within what `runtime.instrument` returned, or else `(graph, None)`."""
    if type(graph).__module__.startswith("langgraph_xai."):
        return graph.__wrapped__, graph.runtime
    return graph, None


def reference_for(
    state: StateSnapshot, task_id: str, options: GraphOptions, run_id: str | None
) -> FeedbackProvenanceReference | None:
    """A reference to the run that paused. `run_id` is that run's id, if the caller saw it.

    The checkpoint's mark is only a fallback, because a node's second question writes no checkpoint.
    """
    run_id = run_id or dict(state.metadata or {}).get(RUN_MARK)  # type: ignore[assignment]
    if not run_id:
        return None
    rivals = [task.id for task in state.tasks if task.interrupts and task.id != task_id]
    collector = collector_of(options.xai_runtime) if options.xai_runtime else None
    known = collector.reference(str(run_id), task_id=task_id, rivals=rivals) if collector else None
    return known or FeedbackProvenanceReference(run_id=str(run_id))
