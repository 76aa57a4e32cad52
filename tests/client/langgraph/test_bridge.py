import asyncio

import pytest
from langgraph.types import Interrupt, interrupt

from feedback.client import AlreadyClosed, FeedbackManager, Forbidden, Invalid, NotFound
from feedback.client.langgraph import HumanInTheLoopBridge, execution_context_from_config
from feedback.domain.actors import SCOPES
from tests.agents.graphs import chain
from tests.support.samples import event, tool_calls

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
