"""The table of frameworks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from feedback.client.resuming.specs import Spec
from feedback.client.resuming.targets import Resumable


@contextmanager
def open_graph(spec: Spec) -> Iterator[Resumable]:
    with ExitStack() as stack:
        with spec.explained():
            found = spec.load()
            # Only here, so that a process with no graph does without LangGraph.
            from feedback.client.langgraph.loader import load

            target = stack.enter_context(load(found, name=spec.name))
        yield target
