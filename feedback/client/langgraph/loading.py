"""Opening what `--graph` names: a graph, or a factory of any kind."""

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    closing,
    contextmanager,
)
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph.pregel import Pregel

from feedback.client.concurrency import background_loop, on_loop
from feedback.client.errors import Misconfigured
from feedback.client.langgraph.checkpointers import why_no_resumer_sees
from feedback.client.langgraph.delivery import ResumableGraph
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import Options
from feedback.client.langgraph.recording import unwrapped
from feedback.client.langgraph.reopening import Reopening
from feedback.client.langgraph.supervised import SupervisedGraph
from feedback.client.resuming import Resumable


@contextmanager
def opened(found: Any, *, name: str) -> Iterator[ResumableGraph]:
    with background_loop() as loop, ExitStack() as stack:
        graph, runtime = unwrapped(found if _is_graph(found) else _build(found, loop, stack))
        options = Options(name=name)
        if isinstance(graph, SupervisedGraph):
            options, graph = graph.desk_options, graph.unsupervised()
        options = replace(options, xai_runtime=options.xai_runtime or runtime)
        if options.name != name:
            raise Misconfigured(
                f"--graph calls this graph {name!r}, but its agent reports as {options.name!r}. "
                "Use the same name in both places."
            )
        driver = Driver.suited_to(graph, loop)
        if why := why_no_resumer_sees(graph, driver.loop):
            raise Misconfigured(why)
        yield ResumableGraph(driver, options)


@contextmanager
def kept_open(found: Any, *, name: str) -> Iterator[Resumable]:
    """For a process that may outlive its checkpointer's connection. Only a factory makes more."""
    open_graph = partial(opened, found, name=name)
    with open_graph() if _is_graph(found) else closing(Reopening(open_graph)) as target:
        yield target


def _build(factory: Any, loop: asyncio.AbstractEventLoop, stack: ExitStack) -> Any:
    made = factory() if _takes_no_arguments(factory) else factory
    if inspect.iscoroutine(made):
        made = on_loop(loop, made)
    if isinstance(made, AbstractAsyncContextManager):
        async_stack = AsyncExitStack()
        made = on_loop(loop, async_stack.enter_async_context(made))
        stack.callback(lambda: on_loop(loop, async_stack.aclose()))
    elif isinstance(made, AbstractContextManager):
        made = stack.enter_context(made)
    if not _is_graph(made):
        raise Misconfigured(
            "--graph must name a compiled graph, or a function without arguments that "
            f"returns or yields one. It is {type(made).__name__}."
        )
    return made


def _is_graph(found: Any) -> bool:
    return isinstance(unwrapped(found)[0], Pregel)


def _takes_no_arguments(factory: Any) -> bool:
    try:
        inspect.signature(factory).bind()
    except (TypeError, ValueError):
        return False
    return True
