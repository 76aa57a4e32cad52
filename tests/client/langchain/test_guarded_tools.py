"""`guarded` beneath other frameworks' tool decorators."""

import asyncio
from decimal import Decimal
from functools import partial
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime

from feedback.client import Misconfigured, guarded


@tool
@guarded(on_rejected=lambda no: f"Not refunded: {no}")
def refund(
    amount: Decimal,
    config: RunnableConfig,
    runtime: ToolRuntime,
    state: Annotated[dict, InjectedState],
    call_id: Annotated[str, InjectedToolCallId],
    callbacks=None,
) -> str:
    """Pay a customer back."""
    thread = config["configurable"]["thread_id"]
    return f"{amount!r} {thread} {runtime.tool_call_id} {len(state['messages'])} {call_id}"


@tool
@guarded
async def send(to: str, config: "RunnableConfig") -> str:
    """Send a mail."""
    return f"{to} {config['configurable']['thread_id']}"


GRAPH = StateGraph(MessagesState).add_node(ToolNode([refund, send])).add_edge(START, "tools")
THREAD = {"configurable": {"thread_id": "t1"}}


def asking_for(name, **args):
    return {"messages": [AIMessage("", tool_calls=[{"name": name, "args": args, "id": "c1"}])]}


def test_the_model_and_the_reviewer_see_only_the_real_arguments(fake):
    fake.on_call(partial(fake.edit, args={"amount": "2.50"}))

    reply = GRAPH.compile().invoke(asking_for("refund", amount=80), THREAD)["messages"][-1]

    assert (list(refund.tool_call_schema.model_fields), refund.description) == (
        ["amount"],
        "Pay a customer back.",
    )
    assert reply.content == "Decimal('2.50') t1 c1 1 c1"
    (request,) = fake.requests
    assert (request.prompt["args"], request.execution_context.thread_id) == ({"amount": "80"}, "t1")


def test_a_rejection_can_go_to_the_model_as_the_tools_result(fake):
    fake.on_call(partial(fake.reject, comment="Too much."))

    reply = GRAPH.compile().invoke(asking_for("refund", amount=80), THREAD)["messages"][-1]

    assert reply.content == "Not refunded: Too much."


def test_an_async_tool_stays_async(fake):
    fake.on_call(fake.approve)

    state = asyncio.run(GRAPH.compile().ainvoke(asking_for("send", to="kim"), THREAD))

    assert state["messages"][-1].content == "kim t1"
    assert fake.requests[0].execution_context.thread_id == "t1"


def test_guarding_the_tool_instead_of_its_function_is_refused():
    with pytest.raises(Misconfigured, match="beneath"):
        guarded(refund)
