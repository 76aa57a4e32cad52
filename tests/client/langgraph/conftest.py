import asyncio

import pytest

from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import GraphOptions
from feedback.client.langgraph.resumable import ResumableGraph
from tests.agents.common import on_thread


@pytest.fixture(params=["sync", "async"])
def start(request):
    """Runs an agent on the thread `t`, which is then also resumed in that way."""

    def run(agent, given=None, **options):
        arguments = ({"notes": []} if given is None else given, on_thread("t"))
        if request.param == "sync":
            return agent.invoke(*arguments, **options)
        return asyncio.run(agent.ainvoke(*arguments, **options))

    return run


@pytest.fixture
def deploy():
    """Has a desk's answers delivered by other code than paused."""

    def replace(desk, graph, **options):
        desk.resume_with(ResumableGraph(Driver(graph), GraphOptions(name="g", **options)))

    return replace
