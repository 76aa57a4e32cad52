"""No pause is lost when the desk is away, or when its agent dies before reporting."""

import warnings

import pytest

from feedback.client import Forbidden, Misconfigured, SyncFeedbackManager, Unavailable
from feedback.client.langgraph import DeskWarning, supervise
from tests.agents.common import effects_in, on_thread
from tests.agents.graphs import asks, chain
from tests.support.waits import eventually

REFUNDS = "refunds=tests.agents.refunds:agent"
DIES_BEFORE_REPORTING = """
import os, signal
from tests.agents.refunds import agent, on_thread
from feedback.client.threads import HttpThreads
HttpThreads.report = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
agent.invoke({"order": "orphan", "amount": 80}, on_thread("orphan"))
"""


@pytest.fixture
def stopped(new_desk, monkeypatch):
    desk = new_desk()
    monkeypatch.setenv("FEEDBACK_SPOOL_DIR", desk.env["FEEDBACK_SPOOL_DIR"])
    return desk


def agent_of(desk, graph=None, **options):
    manager = SyncFeedbackManager(desk.url, desk.agent.secret)
    return supervise(graph or chain(ask=asks("Pay?")), name="g", manager=manager, **options)


def spooled(desk):
    return list((desk.folder / "spool").glob("*/*/*.threads-*[0-9a-f]"))


def test_the_worker_finds_the_pause_of_an_agent_that_died_before_reporting(new_desk):
    desk = new_desk(FEEDBACK_LEASE_SECONDS=2).serve(REFUNDS)

    assert desk.run("-c", DIES_BEFORE_REPORTING).returncode == -9

    (request,) = desk.agent.pending("orphan")
    desk.reviewer.decide(request)
    assert desk.agent.delivery(request)["result"] == "Paid 80"
    assert effects_in(desk.folder) == [{"order": "orphan", "paid": 80}]


def test_a_run_while_the_desk_is_down_is_reported_when_it_is_back(stopped):
    agent = agent_of(stopped)
    with pytest.warns(DeskWarning, match="cannot be reached.*reported later"):
        agent.invoke({"notes": ["personal"]}, on_thread("t"))
    assert ["personal" in note.read_text() for note in spooled(stopped)] == [False]
    with pytest.raises(Unavailable):
        agent.invoke({"notes": []}, on_thread("t"))

    stopped.serve()

    assert stopped.agent.pending("t")[0]["prompt"] == "Pay?"
    eventually(lambda: not spooled(stopped))


def test_the_spool_of_a_process_that_has_exited_goes_to_its_own_desk_only(stopped):
    assert "reported later" in stopped.run("-m", "tests.agents.refunds", "early", 5).stderr
    stopped.serve()
    stranger = {"FEEDBACK_API_KEY": stopped.stranger.secret}

    stopped.run("-m", "tests.agents.refunds", "theirs", 5, **stranger)
    stopped.run("-m", "tests.agents.refunds", "later", 5)

    assert [r["title"] for r in stopped.stranger.requests()] == ["Refund theirs"]
    assert {r["title"] for r in stopped.agent.requests()} == {"Refund early", "Refund later"}
    assert spooled(stopped) == []


def test_with_raise_nothing_runs_while_the_desk_is_down(stopped):
    ran = []

    with pytest.raises(Unavailable, match="Is it running, and is FEEDBACK_URL right"):
        agent_of(stopped, chain(node=ran.append), on_unreachable="raise").invoke({}, on_thread("t"))

    assert (ran, spooled(stopped)) == ([], [])


def test_a_desk_that_dies_during_a_run_costs_neither_the_result_nor_the_pause(stopped):
    desk = stopped
    desk.env["FEEDBACK_LEASE_SECONDS"] = "1"
    desk.serve()
    agent = agent_of(desk, chain(kill=lambda state: desk.server.kill(), ask=asks("Pay?")))

    with pytest.warns(DeskWarning, match="reported later"):
        assert "__interrupt__" in agent.invoke({"notes": []}, on_thread("t"))
    desk.serve()

    assert desk.agent.pending("t")[0]["prompt"] == "Pay?"


def test_a_run_that_outlasts_its_lease_through_an_outage_reports_under_a_new_one(stopped):
    desk = stopped
    desk.env["FEEDBACK_LEASE_SECONDS"] = "0.5"
    desk.serve()

    def outage(state):
        desk.server.kill()
        desk.env["FEEDBACK_LEASE_SECONDS"] = "30"
        desk.serve()

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*reported later")
        agent_of(desk, chain(outage=outage, ask=asks("Pay?"))).invoke({}, on_thread("t"))

    assert len(desk.agent.requests(state="pending")) == 1


def test_a_wrong_key_or_address_is_an_error_and_not_an_outage(served):
    graph = chain(ask=asks("Pay?"))

    for url, key, error in [
        (served.url, "fdk_wrong", Forbidden),
        (f"{served.url}/elsewhere", served.agent.secret, Misconfigured),
    ]:
        agent = supervise(graph, name="g", manager=SyncFeedbackManager(url, key))
        with pytest.raises(error):
            agent.invoke({}, on_thread("t"))
