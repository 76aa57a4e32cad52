"""A step that new input drops leaves no tool call open, wherever and however it is stored."""

import operator
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from feedback.client.langgraph import DeskWarning, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import SupportModel


@dataclass(slots=True)
class OwnChat:
    messages: Annotated[list, operator.add]


@pytest.fixture
def desk(fake):
    return fake


def of_one_node(state, node, **options):
    builder = StateGraph(state).add_node("node", node).add_edge(START, "node")
    return supervise(builder.compile(InMemorySaver()), name="g", **options)


def asks_once(state):
    if len(state.messages) == 1:
        interrupt("Pay?")


def history(agent):
    return agent.get_state(on_thread("t")).values["messages"]


@pytest.mark.parametrize("called", ["as a node", "by a function"])
def test_a_subgraph_that_remembers_has_its_calls_closed(desk, start, called):
    @tool
    def refund(amount: int):
        """Pay a customer back."""
        return f"Paid {amount}"

    gate = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")
    inner = create_agent(SupportModel(), [refund], middleware=[gate], checkpointer=True)
    node = inner if called == "as a node" else lambda state: inner.invoke(state)
    agent = of_one_node(MessagesState, node)
    start(agent, {"messages": "Refund 80 and 90"})
    start(agent, {"messages": "Any news?"})

    desk.approve(next(each for each in desk.pending() if each.prompt["args"] == {"amount": 80}))
    desk.cancel()

    paid, dropped = (each.text for each in history(agent) if each.type == "tool")
    assert (paid, history(agent)[-1].text) == ("Paid 80", "Re: Any news?")
    assert "withdrawn" in dropped


@pytest.mark.parametrize("ending", ["approve", "cancel"])
def test_messages_in_a_form_of_the_graphs_own_are_held_and_run(desk, ending):
    first, second = {"body": "Refund me"}, {"body": "Any news?", "password": "hunter2"}
    agent = of_one_node(OwnChat, asks_once)
    agent.invoke({"messages": [first]}, on_thread("t"))

    agent.invoke({"messages": [second]}, on_thread("t"))

    (shown,) = desk.held_messages()
    assert shown.text == '{"body": "Any news?", "password": "[masked]"}'
    getattr(desk, ending)()
    assert history(agent) == [first, second]


def test_a_call_among_plain_dicts_is_closed_by_a_plain_dict(desk):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    turn = {"role": "assistant", "content": "", "tool_calls": [call]}
    agent = of_one_node(OwnChat, asks_once, on_new_input="withdraw")
    agent.invoke(OwnChat([turn]), on_thread("t"))

    with pytest.warns(DeskWarning, match="withdraws"):
        agent.invoke(OwnChat([{"role": "user", "content": "Never mind"}]), on_thread("t"))

    assert [each["role"] for each in history(agent)] == ["assistant", "tool", "user"]
