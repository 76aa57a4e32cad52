"""Every shape of graph gets each answer to its own question."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel

from feedback.client import Invalid
from feedback.client.langgraph import DeskWarning, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import Notes, asks, chain, side_by_side

TEXT = {"type": "string"}


def notes(agent):
    return agent.get_state(on_thread("t")).values["notes"]


def by_prompt(desk):
    return {request.prompt: request for request in desk.pending()}


def test_approve_is_true_and_reject_is_false(desk, start):
    agent = supervise(chain(one=asks("One?"), two=asks("Two?")), name="g")
    start(agent)

    first = desk.approve()
    second = desk.reject()

    assert (first.title, first.state, first.delivery.run) == ("One?", "approved", "paused")
    assert first.delivery.next_requests == [second.id]
    assert (second.delivery.state, second.delivery.run) == ("delivered", "finished")
    assert notes(agent) == [True, False]


@pytest.mark.parametrize("answer", [None, False, 0, "", {}, [], {"0" * 32: 1}], ids=repr)
def test_an_empty_answer_arrives_unchanged(desk, answer):
    agent = supervise(chain(ask=asks("Anything?", response_schema={})), name="g")
    agent.invoke({"notes": []}, on_thread("t"))

    request = desk.respond(value=answer)

    assert (request.has_answer, request.delivery.state) == (True, "delivered")
    assert repr(notes(agent)) == repr([answer])


def test_expiry_delivers_a_refusal(desk):
    agent = supervise(chain(ask=asks("Deploy?")), name="g")
    agent.invoke({"notes": []}, on_thread("t"))

    assert desk.expire().state == "expired"
    assert notes(agent) == [False]


def test_a_question_with_no_way_to_say_no_stays_paused_when_rejected(desk):
    agent = supervise(chain(ask=asks("Name?", response_schema=TEXT)), name="g")
    agent.invoke({"notes": []}, on_thread("t"))

    request = desk.reject()

    assert (request.state, request.has_answer, request.delivery) == ("rejected", False, None)
    assert agent.get_state(on_thread("t")).interrupts


def test_a_typed_form_is_checked_at_submit_and_arrives_typed(desk):
    class Voucher(BaseModel):
        percent: int

    def ask(state):
        return {"notes": [interrupt("How much?", response_schema=Voucher).percent]}

    agent = supervise(chain(ask=ask), name="g")
    agent.invoke({"notes": []}, on_thread("t"))

    with pytest.raises(Invalid, match=r"value\.percent"):
        desk.respond(value={"percent": "lots"})
    desk.respond(value={"percent": 15})

    assert notes(agent) == [15]


def test_several_questions_in_one_node_even_with_the_same_text(desk, start):
    def ask(state):
        return {"notes": [interrupt("Sure?"), interrupt("Sure?"), interrupt("Sure?")]}

    agent = supervise(chain(ask=ask), name="g")
    start(agent)

    decided = [desk.approve(), desk.reject(), desk.approve()]

    assert len({request.id for request in decided}) == 3
    assert notes(agent) == [True, False, True]


def test_parallel_pauses_are_answered_in_any_order(desk, start):
    nodes = {name: asks(name, response_schema=TEXT) for name in "abc"}
    agent = supervise(side_by_side(**nodes), name="g")
    start(agent)
    requests = by_prompt(desk)

    runs = [desk.respond(requests[name], name.upper()).delivery.run for name in "cab"]

    assert runs == ["paused", "paused", "finished"]
    assert notes(agent) == ["A", "B", "C"]
    assert len(desk.requests) == 3


def test_each_send_has_its_own_request(desk, start):
    def review(state):
        return {"notes": [[state["item"], interrupt(state["item"])]]}

    builder = StateGraph(Notes).add_node(review)
    builder.add_conditional_edges(START, lambda _: [Send("review", {"item": i}) for i in "xyz"])
    agent = supervise(builder.compile(checkpointer=InMemorySaver()), name="g")
    start(agent)
    requests = by_prompt(desk)

    desk.approve(requests["z"]), desk.reject(requests["y"]), desk.approve(requests["x"])

    assert notes(agent) == [["x", True], ["y", False], ["z", True]]


def test_a_loop_asks_anew_each_time_round(desk, start):
    builder = StateGraph(Notes).add_node("ask", asks("Good enough?")).add_edge(START, "ask")
    builder.add_conditional_edges("ask", lambda state: END if state["notes"][-1] else "ask")
    agent = supervise(builder.compile(checkpointer=InMemorySaver()), name="g")
    start(agent)

    desk.reject(), desk.reject(), desk.approve()

    assert notes(agent) == [False, False, True]
    assert desk.pending() == []


def test_a_pause_two_subgraphs_down_is_filed_once(desk, start):
    inner = chain(False, one=asks("One?"), two=asks("Two?"))
    agent = supervise(chain(outer=chain(False, middle=inner)), name="g")
    start(agent)

    assert desk.approve().delivery.run == "paused"
    assert desk.reject().delivery.run == "finished"
    assert notes(agent) == [True, False]


def test_a_supervised_graph_within_another_is_reported_by_its_parent(desk, start):
    inner = supervise(chain(ask=asks("Inner?")), name="inner")
    agent = supervise(chain(outer=inner), name="g")
    start(agent)

    assert desk.approve().execution_context.graph_id == "g"
    assert notes(agent) == [True]


def test_a_supervised_graph_within_a_plain_one_says_that_nothing_is_filed(desk, start):
    inner = supervise(chain(ask=asks("Inner?")), name="inner")

    with pytest.warns(DeskWarning, match="Supervise the outer graph"):
        start(chain(outer=inner))

    assert desk.pending() == []


def test_the_functional_api(desk, start):
    @task
    def review(item):
        return interrupt(item)

    @entrypoint(checkpointer=InMemorySaver())
    def workflow(items):
        return [review(item).result() for item in items] + [interrupt("All done?")]

    agent = supervise(workflow, name="g", result=lambda values: values)
    start(agent, ["x", "y"])

    desk.approve(), desk.reject()

    assert desk.approve().delivery.result == [True, False, True]


def test_parallel_tasks_of_the_functional_api(desk):
    @task
    def review(item):
        return interrupt(item, response_schema=TEXT)

    @entrypoint(checkpointer=InMemorySaver())
    def workflow(items):
        return [future.result() for future in [review(item) for item in items]]

    supervise(workflow, name="g", result=lambda values: values).invoke(["x", "y"], on_thread("t"))

    while pending := desk.pending():
        last = desk.respond(pending[-1], pending[-1].prompt.upper())

    assert last.delivery.result == ["X", "Y"]


def test_an_async_node_is_decided_from_within_its_own_loop(desk):
    async def ask(state):
        await asyncio.sleep(0)
        return {"notes": [interrupt("Go?")]}

    async def main():
        agent = supervise(chain(ask=ask), name="g")
        await agent.ainvoke({"notes": []}, on_thread("t"))
        (request,) = await agent.apending(on_thread("t"))
        await asyncio.to_thread(desk.approve, request)
        return notes(agent)

    assert asyncio.run(main()) == [True]


ENTRY = {
    "action_request": {"action": "send", "args": {"to": "ann", "api_key": "k-12345678"}},
    "config": dict.fromkeys(("allow_accept", "allow_edit", "allow_respond", "allow_ignore"), True),
}


def test_the_agent_inbox_dialect_gets_one_response_for_each_entry(desk):
    agent = supervise(chain(ask=asks([ENTRY] * 4)), name="g")
    agent.invoke({"notes": []}, on_thread("t"))

    desk.decide(
        actions=[
            {"decision": "approve"},
            {"decision": "edit", "value": {"to": "bo", "api_key": "[masked]"}},
            {"decision": "respond", "value": "Call instead"},
            {"decision": "reject"},
        ]
    )

    assert notes(agent)[0] == [
        {"type": "accept", "args": ENTRY["action_request"]},
        {"type": "edit", "args": {"action": "send", "args": {"to": "bo", "api_key": "k-12345678"}}},
        {"type": "response", "args": "Call instead"},
        {"type": "ignore", "args": None},
    ]


def test_a_resumed_run_may_call_a_subgraph_that_stores_nothing(desk, start):
    builder = StateGraph(Notes).add_node("note", lambda state: {"item": "done"})
    unstored = builder.add_edge(START, "note").compile(checkpointer=False)
    agent = supervise(chain(ask=asks("Go?"), work=unstored), name="g")
    start(agent)

    assert desk.approve().delivery.run == "finished"
    assert agent.get_state(on_thread("t")).values["item"] == "done"
