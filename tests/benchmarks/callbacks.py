"""What `FeedbackCallbackHandler` adds to a graph of ten nodes that do nothing."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.testing import FakeDesk
from tests.agents.common import on_thread
from tests.agents.graphs import chain

ROUNDS = 500
WARM_UP = 30


class EmptyHandler(BaseCallbackHandler):
    """Costs what LangChain spends on calling any handler."""

    run_inline = True


def _do_nothing(state):
    return {"notes": ["done"]}


async def _await_nothing(state):
    return {"notes": ["done"]}


def handler_overhead_percent(make_handler=FeedbackCallbackHandler, *, checkpointer=True):
    """For `invoke` and `ainvoke`: the median, over pairs of runs with and without, of the rise.

    The checkpointer is SQLite's, in memory. No run fails, so none has anything to send.
    """
    names = [f"n{number}" for number in range(10)]
    with FakeDesk(), asyncio.Runner() as loop, SqliteSaver.from_conn_string(":memory:") as saver:
        opened = AsyncExitStack()
        async_saver = loop.run(
            opened.enter_async_context(AsyncSqliteSaver.from_conn_string(":memory:"))
        )
        graph = chain(checkpointer and saver, **dict.fromkeys(names, _do_nothing))
        async_graph = chain(checkpointer and async_saver, **dict.fromkeys(names, _await_nothing))
        ways = {
            "invoke": lambda config: graph.invoke({"notes": []}, config),
            "ainvoke": lambda config: loop.run(async_graph.ainvoke({"notes": []}, config)),
        }
        watched = {"callbacks": [make_handler()]}
        try:
            return {name: _overhead(run, watched) for name, run in ways.items()}
        finally:
            loop.run(opened.aclose())


def _overhead(run, watched):
    ratios = []
    for number in range(WARM_UP + ROUNDS):
        seconds = {}
        for is_watched in (True, False) if number % 2 else (False, True):
            config = on_thread(f"{number}-{is_watched}") | (watched if is_watched else {})
            started = time.perf_counter()
            run(config)
            seconds[is_watched] = time.perf_counter() - started
        ratios.append(seconds[True] / seconds[False])
    return 100 * (statistics.median(ratios[WARM_UP:]) - 1)
