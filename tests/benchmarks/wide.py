"""500 parallel approvals of one thread, against LangGraph's own single resume of them."""

import os
import time

from langgraph.types import Command

from tests.agents.common import on_thread
from tests.benchmarks.figures import Figure
from tests.support.desk import Desk


def _decide_all(desk, thread_id):
    """The last request, and the seconds that it took to decide them all."""
    requests = desk.agent.requests(thread_id=thread_id)
    started = time.time()
    for request in requests:
        desk.reviewer.decide(request)
    return requests[-1], time.time() - started


def figures(template, folder):
    with Desk(template, folder) as desk:
        desk.prints_output = False
        os.environ.update(desk.env)
        from tests.benchmarks.wide_graph import unattended, wide, wide_agent

        desk.serve("wide=tests.benchmarks.wide_graph:wide_agent")
        pauses = wide.invoke({"notes": []}, on_thread("direct"))["__interrupt__"]
        started = time.time()
        wide.invoke(Command(resume={each.id: True for each in pauses}), on_thread("direct"))
        direct = time.time() - started

        unattended.invoke({"notes": []}, on_thread("unattended"))
        _, alone = _decide_all(desk, "unattended")

        wide_agent.invoke({"notes": []}, on_thread("desk"))
        last, deciding = _decide_all(desk, "desk")
        decided = time.time()
        finished = desk.agent.delivery(last)["result"] - decided
    yield Figure("LangGraph's own resume of 500 parallel pauses", direct, "s")
    yield Figure("Deciding 500 requests, one after the other", deciding, "s")
    yield Figure("  with no resumer", alone, "s")
    yield Figure("From the last decision to the graph having finished", finished, "s")
    yield Figure("  against LangGraph's own", finished / direct, "times", at_most=5)
