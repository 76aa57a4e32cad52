"""The agent whose threads are paused in the stored folders. As users' agents are, it is frozen."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from feedback.client.langgraph import ask_approval, supervise
from tests.agents.common import record_effect, sqlite_saver


class Refund(TypedDict, total=False):
    order: str
    amount: int
    approved: bool


def ask(state):
    args = {"order": state["order"], "amount": state["amount"]}
    approval = ask_approval("refund", args, title=f"Refund {state['order']}")
    if approval:
        record_effect(order=state["order"], paid=approval.args["amount"])
    return {"approved": bool(approval)}


def write_to_customer(state):
    words = interrupt("What shall we tell the customer?", response_schema={"type": "string"})
    record_effect(order=state["order"], wrote=words)


builder = StateGraph(Refund).add_sequence([ask, write_to_customer]).add_edge(START, "ask")
agent = supervise(builder.compile(checkpointer=sqlite_saver()), name="refunds")
