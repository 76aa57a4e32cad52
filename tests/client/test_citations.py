"""A manager with a langgraph-xai runtime points what it sends at the run that sent it."""

import asyncio

import pytest
from langgraph_xai import XAIRuntime

from feedback.client import FeedbackManager, SyncFeedbackManager
from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.langgraph import HumanInTheLoopBridge, execution_context_from_config
from tests.agents.graphs import chain
from tests.support.samples import event


def test_events_requests_and_failures_point_at_their_run(served):
    runtime, address = XAIRuntime(), (served.url, served.agent.secret)
    manager = FeedbackManager(*address, xai_runtime=runtime)
    seen = {}

    async def node(state, config):
        seen.update(
            run_id=str(runtime.current_run.run_id), context=execution_context_from_config(config)
        )
        common = {"execution_context": {"thread_id": seen["run_id"]}}
        own_run = {"type": "run", "id": seen["run_id"]}
        await manager.submit(**event(**common))
        await manager.submit_many([event(**common)])
        await manager.ask("Go?", None, timeout=0, **common)
        await HumanInTheLoopBridge(manager).request(target=own_run, prompt=1, **common)
        raise ValueError("Down")

    config = {"callbacks": [FeedbackCallbackHandler(manager)]}
    with pytest.raises(ValueError, match="Down"):
        asyncio.run(runtime.instrument(chain(False, work=node)).ainvoke({"notes": []}, config))

    with SyncFeedbackManager(*address, xai_runtime=runtime) as later:
        during = later.list(thread_id=seen["run_id"])
        assert [each.category for each in during].count("failure") == 1
        after = later.submit(**event(execution_context=seen["context"]))
        assert later.submit(**event()).provenance is None
    assert [each.provenance.run_id for each in (*during, after)] == [seen["run_id"]] * 6
    assert manager.xai_runtime is later.xai_runtime is runtime
    served.agent.ok("GET", f"/provenance/runs/{seen['run_id']}")
