"""Real graphs under langgraph-xai, against the desk of this process."""

import asyncio
import threading

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import interrupt
from langgraph_xai import (
    Decision,
    Evidence,
    Execution,
    ExplanationContext,
    InMemoryProvenanceStore,
    ProvenanceStore,
    XAIConfig,
    XAIRuntime,
)

from feedback.client import SyncFeedbackManager
from feedback.client.documents import compact
from feedback.client.errors import Misconfigured
from feedback.client.langgraph import ask_approval, supervise
from feedback.client.langgraph.loader import opened
from feedback.client.spool import sender
from feedback.client.testing import FakeDesk
from feedback.client.xai.collector import recorder_for
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain, gated_agent, side_by_side
from tests.provenance.samples import arrived, bodies, decides, why
from tests.support.stand_ins import RealDesk
from tests.support.stored import tables_holding
from tests.support.waits import eventually

pytestmark = pytest.mark.lengthy

START = {"notes": []}
TOKEN = "sk-" + "r8Tq" * 8

WAYS_TO_RUN = {
    "invoke": lambda agent, *given: agent.invoke(*given),
    "ainvoke": lambda agent, *given: asyncio.run(agent.ainvoke(*given)),
    "astream_events": lambda agent, *given: asyncio.run(_drain(agent.astream_events(*given))),
}


async def _drain(events):
    return [event async for event in events]


@pytest.mark.parametrize("way", WAYS_TO_RUN)
def test_a_pause_points_at_its_reasons_and_its_resume_continues_it(desk, runtime, kim, way):
    graph = chain(weigh=decides(runtime, "Refund", days=3), ask=asks("Pay?"), pay=lambda _: {})
    WAYS_TO_RUN[way](supervise(graph, name="g", xai_runtime=runtime), START, on_thread("t"))
    request = desk.approve()

    reference = request.provenance
    paused = arrived(desk, reference.run_id)
    resumed = arrived(desk, *paused["continued_by"])
    assert (paused["status"], paused["graph_id"], paused["thread_id"]) == ("interrupted", "g", "t")
    assert (resumed["status"], request.delivery.state) == ("completed", "delivered")
    assert [node["node_id"] for node in bodies(resumed, "node")] == ["ask", "pay"]
    assert reference.model_dump(exclude_none=True) == {
        "run_id": request.execution_context.run_id,
        "execution_id": bodies(paused, "execution")[0]["id"],
        "node_execution_id": bodies(paused, "node")[1]["id"],
        "decision_id": bodies(paused, "decision")[0]["id"],
        "evidence_ids": [bodies(paused, "evidence")[0]["id"]],
        "summary": "Refund",
    }
    assert all(said in why(kim, request) for said in ("The order is recent", "Resumed", "pay"))
    assert runtime.errors == ()


def test_the_library_explains_from_what_the_desk_gives_back(desk, runtime):
    graph = chain(weigh=decides(runtime, "Refund", days=3), ask=asks("Pay?"))
    supervise(runtime.instrument(graph), name="g").invoke(START, on_thread("t"))
    run = arrived(desk, desk.pending()[0].provenance.run_id)
    context = ExplanationContext(
        execution=Execution(**bodies(run, "execution")[0]),
        decision=Decision(**bodies(run, "decision")[0]),
        evidence=[Evidence(**each) for each in bodies(run, "evidence")],
    )
    assert "Factor days was 3." in asyncio.run(XAIRuntime().explain(context)).reasons


def test_parallel_pauses_never_show_each_others_reasons(desk, runtime, kim):
    def branch(action):
        return lambda state: (
            decides(runtime, action, found=f"For {action}")(state) or asks(action)(state)
        )

    graph = side_by_side(a=branch("alpha"), b=branch("beta"), c=asks("gamma"))
    supervise(graph, name="g", xai_runtime=runtime).invoke(START, on_thread("t"))
    sender.flush([desk.threads])

    reasons = {r.title: why(kim, r).partition("Timeline")[0] for r in desk.pending()}
    assert {
        title: ("For alpha" in said, "For beta" in said) for title, said in reasons.items()
    } == {
        "alpha": (True, False),
        "beta": (False, True),
        "gamma": (False, False),
    }


def test_a_nodes_second_question_points_at_the_run_that_asked_it(desk, runtime):
    def twice(state):
        interrupt("First?")
        decides(runtime, "Ask more")(state)
        interrupt("Second?")

    supervise(chain(ask=twice), name="g", xai_runtime=runtime).invoke(START, on_thread("t"))
    first = desk.approve().provenance
    (second,) = (request.provenance for request in desk.pending())
    assert (first.summary, second.summary) == (None, "Ask more")
    assert arrived(desk, second.run_id)["continuation_of"] == first.run_id


def test_asking_again_keeps_the_why(desk, runtime, kim):
    graph = chain(weigh=decides(runtime, "Refund"), ask=asks("Pay?"))
    agent = supervise(graph, name="g", xai_runtime=runtime)
    agent.invoke(START, on_thread("t"))
    (request,) = desk.pending()
    desk.project.agent.ok("POST", f"/requests/{request.id}/cancel")
    again = desk.as_reviewer(f"/requests/{request.id}/ask-again")
    assert again["provenance"]["decision_id"] == request.provenance.decision_id is not None


@pytest.fixture
def saver(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "agent.db")) as lasting:
        yield lasting


def test_a_resumer_records_a_graph_that_was_instrumented_from_outside(desk, runtime, saver):
    agent = runtime.instrument(supervise(chain(saver, ask=asks("Pay?")), name="g"))
    recorder_for(runtime, lambda: desk)
    agent.invoke(START, on_thread("t"))
    with opened(agent, name="g") as target:
        desk.resume_with(target)
        request = desk.approve()
    assert len(arrived(desk, request.provenance.run_id)["continued_by"]) == 1


def test_recording_does_not_let_a_rejected_tool_run_after_a_deploy(desk, runtime, saver):
    paid = []

    @tool
    def refund(amount: int):
        """Pay a customer back."""
        paid.append(amount)

    def agent(gates):
        graph = gated_agent(
            [("refund", {"amount": 5})], [refund], gates, mode="per_call", saver=saver
        )
        return supervise(graph, name="g", xai_runtime=runtime)

    agent({"refund": True}).invoke({"messages": "Refund me"}, on_thread("t"))
    with opened(agent(None), name="g") as ungated:
        desk.resume_with(ungated)
        assert (desk.reject().delivery.state, paid) == ("failed", [])


def test_one_runtime_keeps_two_projects_runs_apart(project, other_project, runtime):
    ours, theirs = RealDesk(project), RealDesk(other_project)
    recorder = recorder_for(runtime, lambda: theirs)
    agent = supervise(chain(ask=asks("Pay?")), name="g", xai_runtime=runtime, manager=ours)
    agent.invoke(START, on_thread("t"))
    run_id = ours.pending()[0].provenance.run_id
    assert arrived(ours, run_id)["status"] == "interrupted"
    assert recorder.flush()
    assert other_project.agent.get(f"/provenance/runs/{run_id}").status_code == 404


def test_a_run_that_waits_for_an_answer_has_its_reasons_there_already(desk, runtime):
    recorder, seen = recorder_for(runtime, lambda: desk), []

    def wait(state):
        seen.append(arrived(desk, recorder.reference().run_id))

    runtime.instrument(chain(False, weigh=decides(runtime, "Ship"), wait=wait)).invoke(START)

    (early,) = seen
    assert (early["status"], len(bodies(early, "decision"))) == ("running", 1)
    late = arrived(desk, recorder.reference(early["run_id"]).run_id)
    assert (late["status"], len(bodies(late, "node"))) == ("completed", 2)
    assert recorder.reference() is recorder.reference("no such run") is None
    assert recorder_for(runtime, lambda: desk) is recorder


def test_a_managers_feedback_points_at_the_run_even_with_no_store_of_its_own(desk, runtime):
    runtime.registry.remove(ProvenanceStore)
    manager, target = SyncFeedbackManager(xai_runtime=runtime), {"type": "node", "id": "doubt"}

    def doubt(state):
        manager.submit(source="agent", category="uncertainty", target=target)

    runtime.instrument(chain(False, weigh=decides(runtime, "Ship"), doubt=doubt)).invoke(START)

    (event,) = desk.events
    (decision,) = bodies(arrived(desk, event.provenance.run_id), "decision")
    assert (event.provenance.decision_id, runtime.errors) == (decision["id"], ())


def test_the_agent_does_not_wait_for_a_slow_desk(desk, runtime, monkeypatch):
    ended, send = threading.Event(), desk.send

    def slowly(call):
        assert call.path != "/provenance" or ended.wait(30)
        return send(call)

    monkeypatch.setattr(desk, "send", slowly)
    agent = supervise(chain(ask=asks("Pay?")), name="g", xai_runtime=runtime)
    agent.invoke(START, on_thread("t"))
    assert not sender.flush([desk.threads], timeout=0.05)
    ended.set()
    assert arrived(desk, desk.pending()[0].provenance.run_id)["status"] == "interrupted"


def test_secrets_and_the_growing_state_never_leave_the_agent(desk, runtime, monkeypatch, caplog):
    sent, send = [], desk.send
    monkeypatch.setattr(desk, "send", lambda call: sent.append(call) or send(call))

    def pay(state):
        ask_approval("pay", {"api_key": "lynx55paws", "memo": "asked only once"})
        return {"item": {"signing_key": "ibis99beak"}}

    def fail(state):
        raise RuntimeError(f"Refused {TOKEN} \ud800")

    weigh = decides(runtime, f"Use {TOKEN}", found="Got newt31tail", signing_key="newt31tail")
    graph = chain(grow=lambda _: {"notes": ["more"]}, weigh=weigh, pay=pay, fail=fail)
    agent = supervise(graph, name="g", xai_runtime=runtime)
    agent.invoke({"notes": ["the whole conversation"]}, on_thread("t"))
    request = desk.approve()

    failed = arrived(desk, *arrived(desk, request.provenance.run_id)["continued_by"])
    assert bodies(failed, "exception")[0]["message"].startswith("Refused [masked]")
    shipped = compact([call.body for call in sent if call.path == "/provenance"])
    assert "RuntimeError: Refused [masked]" in caplog.text
    for secret in (TOKEN, "lynx55paws", "ibis99beak", "newt31tail"):
        assert secret not in shipped + caplog.text
        assert tables_holding(secret) == set()
    assert '"more"' in shipped
    assert "the whole conversation" not in shipped
    assert "asked only once" not in shipped


def test_the_authors_own_store_still_works_and_its_hidden_errors_show(desk, runtime, kim, caplog):
    class Flaky(InMemoryProvenanceStore):
        async def write(self, item):
            if not isinstance(item, Execution):
                raise OSError(TOKEN)
            await super().write(item)

    agent = supervise(chain(ask=asks("Pay?")), name="g", xai_runtime=runtime)
    runtime.register(ProvenanceStore, Flaky())
    agent.invoke(START, on_thread("t"))

    (request,) = desk.pending()
    assert len(bodies(arrived(desk, request.provenance.run_id), "node")) == 1
    assert asyncio.run(runtime.registry.get(ProvenanceStore).get(request.provenance.execution_id))
    assert "The recording had errors" in why(kim, request)
    assert "langgraph-xai hid a OSError" in caplog.text
    assert TOKEN not in caplog.text


def test_a_run_that_the_key_may_not_send_fails_the_next_flush_and_is_kept(project, runtime, caplog):
    desk = RealDesk(project)
    desk._connection._http = project.key(graphs=["another"])
    recorder = recorder_for(runtime, lambda: desk)
    with runtime.collect_runs() as runs:
        runtime.instrument(chain(False, idle=lambda _: {})).invoke(START)
    asyncio.run(runtime.flush())
    assert "has not reached the desk" in str(runtime.errors[-1])
    assert "This key is limited to the graphs ['another']" in caplog.text

    desk._connection._http = project.agent

    eventually(lambda: project.agent.get(f"/provenance/runs/{runs[0].run_id}").is_success)
    eventually(recorder.flush)


def test_a_strict_runtime_runs_against_a_fake_desk(caplog):
    runtime = XAIRuntime(XAIConfig(failure_mode="strict"))
    graph = chain(weigh=decides(runtime, "Refund"), ask=asks("Pay?"))
    with FakeDesk() as fake:
        supervise(graph, name="g", xai_runtime=runtime).invoke(START, on_thread("t"))
        request = fake.approve()
        asyncio.run(runtime.close())
    assert (request.provenance.summary, request.delivery.state) == ("Refund", "delivered")
    assert caplog.text == ""


@pytest.mark.parametrize("option", [{"xai_runtime": "yes"}, {"last_messages": 21}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(Misconfigured, match=next(iter(option))):
        supervise(chain(ask=asks("Pay?")), name="g", **option)
