"""The request page's Why."""

from typing import TypedDict

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from feedback.client.langgraph import supervise
from feedback.provenance.queries import timeline_of
from tests.agents.common import on_thread
from tests.agents.graphs import gated_agent
from tests.provenance.samples import SampleRun, send, why, why_html
from tests.support.stored import tables_holding

pytestmark = pytest.mark.lengthy

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>\u202e'
FIELDS = {
    "decision": "selected_action candidate_actions policy_references confidence evidence_ids",
    "evidence": "summary evidence_type content_reference source metadata confidence",
    "node": "node_id parent_node_id status started_at ended_at attempt metadata",
    "tool": "tool_name status latency_ms metadata",
    "retrieval": "retriever_id documents metadata",
    "exception": "exception_type message",
    "interaction": "interaction_type actor_reference",
}


@tool
def refund(amount: int, api_key: str):
    """Pay a customer back."""


def support_agent(**options):
    call = ("refund", {"amount": 80, "api_key": "vole64fur"})
    graph = gated_agent([call], [refund], {"refund": True}, mode="batched")
    return supervise(graph, name="g", **options)


def filled_with(api, value):
    """A request whose run has this value in every field that a page reads."""
    run = SampleRun()
    records = {
        k: run.record(k, **dict.fromkeys(names.split(), value)) for k, names in FIELDS.items()
    }
    factor = dict.fromkeys(("name", "value", "weight", "evidence_ids"), value)
    cited = {"name": "cited", "evidence_ids": [records["evidence"]["body"]["id"]]}
    records["decision"]["body"]["factors"] = [factor, cited, value]
    return run.store(api, *records.values()).file(api)


def test_it_shows_the_decision_its_declared_weights_and_its_evidence(project, kim):
    earlier = SampleRun()
    run = SampleRun(continues=earlier)
    source = {"source_id": "Orders", "uri": "https://shop.example/1"}
    found = earlier.record("evidence", evidence_type="tool_result", summary="Recent", source=source)
    factors = [
        {"name": "Opened", "value": True, "weight": -0.2},
        {"name": "Days", "value": 3, "weight": 0.8, "evidence_ids": [found["body"]["id"]]},
        {"name": "Mood", "value": "calm"},
    ]
    choice = {"selected_action": "Refund", "candidate_actions": ["Refund", "Decline"]}
    earlier.store(project.agent, found, earlier.record("evidence", summary="Not cited"))
    run.store(project.agent, run.record("decision", **choice, factors=factors, confidence=0.9))

    said = why(kim, run.file(project.agent))

    assert "Decision Refund 90% confident Instead of: Decline" in said
    assert "Days evidence 1 3 +0.8 Opened true −0.2 against Mood calm none" in said
    assert "They are not measured causes." in said
    assert "Evidence 1 Recent Tool result · Orders · shop.example Timeline" in said


def test_the_timeline_follows_resumes_and_not_the_threads_other_runs(project, kim):
    other, paused = SampleRun(), SampleRun()
    resumed = SampleRun(continues=paused)
    for run, name in ((resumed, "pay"), (paused, "ask"), (other, "chat")):
        run.store(project.agent, run.record("node", node_id=name, status="completed"))
    send(project.agent, resumed.record("tool", tool_name="bank", status="timed_out"))

    said = why(kim, paused.file(project.agent))

    assert said.index("ask") < said.index("Resumed") < said.index("Tool bank timed out")
    assert "chat" not in said
    runs = timeline_of("t", actor=project.operator).runs
    assert [each.run.run_id for each in runs] == [other.id, paused.id, resumed.id]


def test_it_says_what_has_not_arrived_and_is_absent_with_nothing_to_say(
    project, other_project, kim
):
    run = SampleRun()
    decision = run.record("decision", selected_action="Another project's")
    run.store(other_project.agent, decision)
    reference = {"run_id": run.id, "decision_id": decision["body"]["id"], "summary": "Refund"}
    said = why(kim, project.agent.file(provenance=reference))
    assert said.endswith(
        "Refund The agent recorded a decision, "
        "but its factors and evidence have not reached the desk."
    )
    assert why(kim, project.agent.file()) == ""


def test_without_langgraph_xai_it_shows_the_last_messages(desk, kim):
    chat = [("system", "Our own rules"), ("user", "Long ago"), ("user", "My key is vole64fur")]
    support_agent(last_messages=2).invoke({"messages": chat}, on_thread("t"))
    said = why(kim, *desk.pending())
    assert said.endswith(
        "No decision was recorded. The last messages User My key is [masked] "
        "Assistant Calls refund amount 80 api_key [masked]"
    )
    assert tables_holding("vole64fur") == set()
    assert tables_holding("My key is [masked]") == {"provenance_conversation"}


def test_messages_can_be_switched_off_and_are_no_part_of_the_question(desk, kim):
    silent = support_agent(last_messages=0)
    silent.invoke({"messages": "Refund me"}, on_thread("t"))
    (request,) = desk.pending()
    assert why(kim, request) == ""
    assert [each.id for each in supervise(silent, name="g").reconcile("t")] == [request.id]
    assert desk.approve().delivery.state == "delivered"


@pytest.mark.parametrize(
    ("message", "is_shown"),
    [(7, False), (("user", "nul \0 " + "x " * 600_000), True)],
    ids=["odd", "huge"],
)
def test_no_message_keeps_a_question_from_being_filed(desk, kim, message, is_shown):
    builder = StateGraph(TypedDict("Chat", {"messages": list}))
    builder.add_node("ask", lambda _: interrupt("Pay?")).add_edge(START, "ask")
    agent = supervise(builder.compile(InMemorySaver()), name="g")
    agent.invoke({"messages": [message]}, on_thread("t"))
    assert why(kim, *desk.pending()).endswith("…") == is_shown


def test_hostile_text_stays_text(project, kim):
    call = {"name": HOSTILE, "args": {HOSTILE: HOSTILE}}
    message = {"role": HOSTILE, "text": HOSTILE, "name": HOSTILE, "tool_calls": [call]}
    requests = [
        project.agent.file(messages=[message], provenance={"summary": HOSTILE}),
        filled_with(project.agent, HOSTILE),
        filled_with(project.agent, [HOSTILE]),
        filled_with(project.agent, {"uri": "javascript:alert(1)", HOSTILE: HOSTILE}),
    ]
    for html in (why_html(kim, request) for request in requests):
        assert "&lt;script&gt;" in html
        assert not any(raw in html for raw in ("<script", "<img", "\u202e", 'href="javascript'))


_ODD = st.sampled_from(
    [None, True, -1, 10**400, 1e14, "\0", "0001-01-01T00:00:00+10:00", "http://["]
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    _ODD
    | st.lists(_ODD, max_size=1)
    | st.builds(lambda v: dict.fromkeys(("uri", "latency_ms"), v), _ODD)
)
def test_no_record_breaks_the_page(project, kim, value):
    assert "Timeline" in why(kim, filled_with(project.agent, value))
