"""A desk that takes calls and never answers is waited for once. One that is slow is waited for."""

import asyncio
import time
import uuid

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph_xai import XAIRuntime

from feedback.client import SyncFeedbackManager, Unavailable, connection
from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.langgraph import DeskWarning, supervise
from feedback.client.resuming.leases import LeasedThread
from feedback.client.wire.threads import ThreadState
from reviews.models import Thread
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain
from tests.client.spool.lines import Line, files
from tests.support.door import Door
from tests.support.waits import eventually

pytestmark = pytest.mark.filterwarnings("error:.*reported later", "ignore:.*threads in memory")


@pytest.fixture
def door(served):
    with Door(served.port) as made:
        yield made


@pytest.fixture
def manager(served, door, monkeypatch):
    monkeypatch.setattr(connection, "_PROBE_SECONDS", 1)
    return SyncFeedbackManager(door.url, served.agent.secret)


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each timeout that ran out while anyone but the sender waited for the desk."""
    ran_out, wait = [], connection.Watchdog.wait

    def counting(self, is_done, timeout):
        if "feedback-sender" in str(connection.threading.current_thread()):
            return wait(self, is_done, timeout)
        return wait(self, lambda seconds: is_done(seconds) or ran_out.append(seconds), timeout)

    monkeypatch.setattr(connection.Watchdog, "wait", counting)
    return ran_out


def fails_quietly(state, config):
    RunnableLambda(lambda _: 1 / 0).with_fallbacks([RunnableLambda(str)]).invoke(1, config)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_hang_costs_one_wait_and_loses_nothing(served, door, manager, waits, spool_dir, mode):
    runtime, threads = XAIRuntime(), [uuid.uuid4().hex for _ in range(3)]
    graph = chain(fail=fails_quietly, ask=asks("Pay?"))
    agent = supervise(graph, name="g", manager=manager, xai_runtime=runtime)
    door.hang()

    with pytest.warns(DeskWarning, match="does not answer.*reported later"):  # noqa: PT031
        for thread_id in threads:
            config = on_thread(thread_id) | {"callbacks": [FeedbackCallbackHandler(manager)]}
            agent.invoke({}, config) if mode == "sync" else asyncio.run(agent.ainvoke({}, config))
            manager.flush()

    assert 0 < sum(waits) < 2
    door.open()
    for thread_id in threads:
        (request,) = served.agent.pending(thread_id)
        eventually(lambda: not files(spool_dir))
        assert served.agent.get(f"/provenance/runs/{request['provenance']['run_id']}").is_success
        assert len(manager.list(thread_id=thread_id, source="agent", category="failure")) == 1
    agent.invoke({}, on_thread(uuid.uuid4().hex))


def test_a_hang_that_begins_during_a_run_costs_one_wait(served, door, manager, waits, spool_dir):
    def hang(state):
        door.hang(), door.cut(), waits.clear()

    graph, thread_id = chain(hang=hang, ask=asks("Pay?")), uuid.uuid4().hex
    agent = supervise(graph, name="g", manager=manager)
    door.open()

    with pytest.warns(DeskWarning, match="does not answer"):
        assert "__interrupt__" in agent.invoke({}, on_thread(thread_id))

    assert 0 < sum(waits) < 2
    door.open()
    eventually(lambda: not files(spool_dir))
    assert [request["prompt"] for request in served.agent.requests(thread_id=thread_id)] == ["Pay?"]


def test_with_raise_the_desks_return_is_noticed_though_nothing_is_spooled(door, manager, waits):
    agent = supervise(chain(idle=lambda _: {}), name="g", manager=manager, on_unreachable="raise")
    door.hang()
    for _ in range(3):
        with pytest.raises(Unavailable, match="does not answer"):
            agent.invoke({}, on_thread(uuid.uuid4().hex))
    assert 0 < sum(waits) < 2

    door.open()

    eventually(lambda: not manager._transport().watchdog.desk_hangs)
    assert agent.invoke({"notes": ["ran"]}, on_thread(uuid.uuid4().hex)) == {"notes": ["ran"]}


def test_a_slow_report_is_waited_for_and_sent_once(served, manager, door, monkeypatch):
    line, thread_id = manager._transport(), uuid.uuid4().hex
    reports, request = [], line._http.request

    def slowly(method, path, **options):
        if path == "/threads/report":
            reports.append(time.sleep(1.5 * connection.GIVE_UP_AFTER_SECONDS))
        return request(method, path, **options)

    monkeypatch.setattr(line._http, "request", slowly)
    door.open()

    supervise(chain(ask=asks("Pay?")), name="g", manager=manager).invoke({}, on_thread(thread_id))

    assert (len(served.agent.requests(thread_id=thread_id)), len(reports)) == (1, 1)


def test_a_desk_whose_every_reply_is_late_is_given_up_only_once(project, monkeypatch):
    monkeypatch.setattr(connection, "PROBE_AFTER_SECONDS", 0.1)
    monkeypatch.setattr(connection, "GIVE_UP_AFTER_SECONDS", 0.2)
    line = Line(project.agent.secret, fault=lambda request: time.sleep(1))
    with pytest.raises(Unavailable, match="does not answer"):
        LeasedThread(line.manager._threads, "g", "t").lease(timeout=0)
    eventually(lambda: not line.watchdog.desk_hangs)

    # The first call was granted after all, and its lease is in nobody's way.
    eventually(Thread.objects.filter(project=project.id).exists)
    visit = LeasedThread(line.manager._threads, "g", "t")
    assert visit.lease(timeout=0).token == 2
    visit.report(lambda: ThreadState(pauses=[]))
