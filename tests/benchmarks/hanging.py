"""What a frozen desk costs a supervised agent, and that a slow one is still waited for."""

import asyncio
import os
import signal
import time
import warnings

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from langgraph_xai import XAIRuntime

from feedback.client import SyncFeedbackManager
from feedback.client.langgraph import DeskWarning, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import Notes, asks, chain
from tests.benchmarks.figures import Figure
from tests.support.desk import Desk

LATER_RUNS = 20


def figures(template, folder):
    with Desk(template, folder) as desk, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*threads in memory", DeskWarning)
        os.environ["FEEDBACK_SPOOL_DIR"] = desk.env["FEEDBACK_SPOOL_DIR"]
        desk.prints_output = False
        manager = SyncFeedbackManager(desk.serve().url, desk.agent.secret)
        for mode in ("invoke", "ainvoke"):
            yield from _frozen(desk, manager, mode)
        yield _many_pauses(desk, manager)


def _frozen(desk, manager, mode):
    agent = supervise(chain(ask=asks("Pay?")), name=mode, manager=manager, xai_runtime=XAIRuntime())

    def run(thread_id):
        started, arguments = time.perf_counter(), ({}, on_thread(f"{mode}-{thread_id}"))
        agent.invoke(*arguments) if mode == "invoke" else asyncio.run(agent.ainvoke(*arguments))
        return time.perf_counter() - started

    run("warm")
    desk.server.signal(signal.SIGSTOP)
    try:
        with warnings.catch_warnings(action="ignore", category=DeskWarning):
            first, *later = map(run, range(1 + LATER_RUNS))
    finally:
        desk.server.signal(signal.SIGCONT)
    woken = time.perf_counter()
    for thread_id in range(1 + LATER_RUNS):
        desk.agent.pending(f"{mode}-{thread_id}")
    filed = time.perf_counter() - woken
    yield Figure(f"The first {mode} against a frozen desk", first, "s", at_most=2)
    yield Figure(f"  the slowest of the next {LATER_RUNS}", max(later), "s", at_most=0.5)
    yield Figure("  from its waking until all their pauses are filed", filed, "s")


def _many_pauses(desk, manager):
    builder = StateGraph(Notes).add_node("ask", asks("Pay?"))
    builder.add_conditional_edges(START, lambda _: [Send("ask", {"item": n}) for n in range(500)])
    agent = supervise(builder.compile(InMemorySaver()), name="many", manager=manager)
    started = time.perf_counter()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*reported later", DeskWarning)
        agent.invoke({}, on_thread("many"))
    taken = time.perf_counter() - started
    assert len(desk.agent.requests(thread_id="many")) == 500
    return Figure("A run that reports 500 pauses, with no need of the spool", taken, "s")
