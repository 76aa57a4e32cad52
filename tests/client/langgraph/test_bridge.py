import asyncio
from decimal import Decimal
from functools import partial

import pytest
from langgraph.types import Interrupt, interrupt

from feedback.client import (
    AlreadyClosed,
    FeedbackManager,
    Forbidden,
    Invalid,
    Misconfigured,
    NotFound,
    SyncFeedbackManager,
)
from feedback.client.langgraph import HumanInTheLoopBridge, execution_context_from_config, supervise
from feedback.domain.actors import SCOPES
from tests.agents.graphs import chain
from tests.support.samples import event, inbox_entry, tool_calls

NODE = {"type": "node", "id": "ask"}
THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture
def bridge(desk):
    if hasattr(desk, "project"):
        desk._connection._http = desk.project.key(SCOPES)
    return HumanInTheLoopBridge(desk.manager)


def test_a_pause_is_filed_answered_and_resumed(bridge):
    graph = chain(ask=lambda state: {"notes": [interrupt({"question": "Send the email?"})]})
    (pause,) = graph.invoke({"notes": []}, THREAD)["__interrupt__"]
    bridge, context = HumanInTheLoopBridge(FeedbackManager()), execution_context_from_config(THREAD)

    async def review():
        asked = await bridge.request(
            target=NODE, interrupt=pause, execution_context=context, response_schema={}
        )
        closed = await bridge.resolve(asked.feedback_id, response={"to": "kim"}, approved=True)
        return asked, closed, await bridge.get_request(asked.feedback_id)

    asked, closed, request = asyncio.run(review())

    assert (asked.category, asked.status, closed.status) == (
        "request_for_human",
        "received",
        "resolved",
    )
    assert asked.payload == {"title": "Send the email?", "prompt": pause.value}
    assert (asked.target.type, asked.target.id) == ("node", "ask")
    ids = asked.execution_context
    assert (ids.thread_id, ids.node_id, ids.interrupt_id) == ("t", "ask", pause.id)
    resume = bridge.resume_command(request.answer, interrupt_id=pause.id)
    assert graph.invoke(resume, THREAD)["notes"] == [{"to": "kim"}]


@pytest.mark.parametrize(
    ("decision", "status", "answer"),
    [
        ({"approved": True}, "resolved", True),
        ({"response": True}, "resolved", True),
        ({"response": {"why": "Too much"}, "approved": False}, "rejected", False),
        ({"response": False}, "rejected", False),
    ],
)
def test_a_request_is_a_yes_or_a_no_even_for_tool_calls(bridge, decision, status, answer):
    feedback_id = bridge.request(target=NODE, prompt=tool_calls()).feedback_id

    assert bridge.resolve(feedback_id, **decision).status == status
    assert bridge.get_request(feedback_id).answer == answer
    with pytest.raises(AlreadyClosed):
        bridge.resolve(feedback_id, approved=not answer)


def test_text_is_taken_only_where_it_was_asked_for(bridge, desk):
    feedback_id = bridge.request(target=NODE, prompt="Pay?").feedback_id

    with pytest.raises(Invalid, match="cannot be respond here"):
        desk.respond(value="No, do not pay")
    with pytest.raises(Invalid, match=r"^response: was not asked for.*`response_schema`"):
        bridge.resolve(feedback_id, response="No, do not pay")
    assert desk.reject(comment="No, do not pay").answer is False

    bridge.request(target=NODE, prompt="Greeting?", response_schema={"type": "string"})
    assert desk.respond(value="Hello").answer == "Hello"


def test_an_interrupts_own_schema_is_kept(bridge):
    pause = Interrupt("How many?", id="i", response_schema={"type": "integer"})
    feedback_id = bridge.request(target=NODE, interrupt=pause).feedback_id

    with pytest.raises(Invalid, match="value"):
        bridge.resolve(feedback_id, response="three")
    assert bridge.resolve(feedback_id, response=3).status == "resolved"


def test_what_says_nothing_is_refused(bridge, desk):
    feedback_id = bridge.request(target=NODE, prompt="Go?").feedback_id
    for field, call in [
        ("prompt", lambda: bridge.request(target=NODE)),
        ("target.id", lambda: bridge.request(target={"type": "node"}, prompt=1)),
        ("response", lambda: bridge.resolve(feedback_id)),
        ("approved", lambda: bridge.resolve(feedback_id, approved="no")),
        ("interrupt_id", lambda: bridge.resume_command(None)),
    ]:
        with pytest.raises(Invalid, match=f"^{field}: "):
            call()
    with pytest.raises(NotFound):
        bridge.resolve(desk.manager.submit(**event()).feedback_id, approved=True)


def test_an_agents_key_cannot_resolve(real):
    bridge = HumanInTheLoopBridge(real.manager)
    with pytest.raises(Forbidden, match="decide"):
        bridge.resolve(bridge.request(target=NODE, prompt="Go?").feedback_id, approved=True)


def paused(node, configs=(THREAD,)):
    graph = chain(ask=node)
    for config in configs:
        graph.invoke({"notes": []}, config)
    return graph, HumanInTheLoopBridge(SyncFeedbackManager(), graph=graph, name="g")


def states(outcomes):
    return [outcome.state for outcome in outcomes]


def test_a_repeated_resume_does_not_answer_the_next_question(desk):
    graph, bridge = paused(lambda _: {"notes": [interrupt("Email?"), interrupt("Pay?")]})
    (first,) = bridge.request_pauses(THREAD)
    assert [request.id for request in bridge.request_pauses(THREAD)] == [first.id]
    assert bridge.resume(THREAD) == []

    desk.approve()

    assert [states(bridge.resume(THREAD)) for _ in range(2)] == [["delivered"], []]
    assert desk.get(first).delivery.state == "delivered"
    assert [request.title for request in desk.pending()] == ["Pay?"]
    assert [request.warnings for request in desk.requests] == [[], []]
    desk.reject()
    bridge.resume(THREAD)
    assert graph.get_state(THREAD).values["notes"] == [True, False]


def test_each_thread_is_resumed_alone_with_the_settings_given_for_it(desk):
    seen = []

    def ask(state, config, runtime):
        while interrupt("Go?"):
            seen.append((config["configurable"]["tenant"], runtime.context))

    configs = [{"configurable": {"thread_id": name, "tenant": name}} for name in "ab"]
    graph, bridge = paused(ask, configs=configs)
    for config in configs:
        desk.approve(*bridge.request_pauses(config))
    at_the_pause = graph.get_state(configs[1]).config["configurable"] | {"tenant": "b"}

    outcomes = bridge.resume({"configurable": at_the_pause}, context={"dry_run": True})

    assert (states(outcomes), seen) == (["delivered"], [("b", {"dry_run": True})])
    assert (states(bridge.resume(configs[0])), seen[1:]) == (["delivered"], [("a", None)])


def test_an_answer_does_not_reach_a_thread_that_has_moved_on(desk):
    graph, bridge = paused(lambda state: {"notes": [interrupt(f"Pay {state.get('item')}?")]})
    desk.approve(*bridge.request_pauses(THREAD))
    graph.invoke({"item": 5000}, THREAD)

    assert states(bridge.resume(THREAD)) == ["stale"]
    assert graph.get_state(THREAD).values["notes"] == []
    assert [request.title for request in desk.pending()] == ["Pay 5000?"]


def test_an_async_graph_gets_an_edit_in_its_own_types(desk):
    async def ask(state):
        return {"notes": interrupt(inbox_entry({"price": Decimal("4.20"), "count": 1}))}

    async def review():
        graph = chain(ask=ask)
        bridge = HumanInTheLoopBridge(FeedbackManager(), graph=graph, name="g")
        await graph.ainvoke({"notes": []}, THREAD)
        (request,) = await bridge.request_pauses(THREAD)
        await asyncio.to_thread(desk.edit, request, {"count": 3})
        assert states(await bridge.resume(THREAD)) == ["delivered"]
        return (await graph.aget_state(THREAD)).values["notes"]

    (response,) = asyncio.run(review())

    assert response["args"]["args"] == {"price": Decimal("4.20"), "count": 3}


def test_a_bridge_that_cannot_resume_says_what_it_lacks(desk):
    graph, bridge = paused(lambda _: interrupt("Go?"))
    with_context = chain(ask=lambda _: None, context_schema=dict)
    make = partial(HumanInTheLoopBridge, desk.manager)
    for cause, call in [
        ("its graph", lambda: make().resume(THREAD)),
        ("`name`", lambda: make(graph=graph)),
        ("checkpointer", lambda: make(graph=chain(False, ask=lambda _: None), name="g")),
        ("needs no bridge", lambda: make(graph=supervise(graph, name="g"), name="g")),
        ("takes a context", lambda: make(graph=with_context, name="g").resume(THREAD)),
        ("`thread_id`", lambda: bridge.resume({})),
        ("no such thread", lambda: bridge.request_pauses({"configurable": {"thread_id": "x"}})),
    ]:
        with pytest.raises(Misconfigured, match=cause):
            call()


def test_a_nodes_config_gives_its_context():
    seen = []
    graph = chain(ask=lambda state, config: seen.append(execution_context_from_config(config)))
    named = {f"xai_{name}_id": name for name in ("application", "tenant", "graph", "run")}
    config = {"configurable": {"thread_id": 7}, "metadata": named}

    graph.invoke({"notes": []}, config)

    before = next(state for state in graph.get_state_history(config) if state.next == ("ask",))
    assert seen[0].as_input() == {
        **{f"{name}_id": name for name in ("application", "tenant", "graph", "run")},
        "thread_id": "7",
        "node_id": "ask",
        "checkpoint_id": before.config["configurable"]["checkpoint_id"],
        "task_id": before.tasks[0].id,
    }


def test_what_is_given_wins_over_the_config():
    config = {"run_id": 1, "metadata": {"langgraph_node": "a"}}
    context = execution_context_from_config(config, node_id="b", message_id="m")

    assert context.as_input() == {"run_id": "1", "node_id": "b", "message_id": "m"}
    config["metadata"] |= {"langgraph_xai_run_id": "2", "xai_run_id": "3"}
    assert execution_context_from_config(config).run_id == "2"
    assert execution_context_from_config(None).as_input() == {}
