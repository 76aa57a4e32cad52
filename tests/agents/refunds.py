"""A user's own graph, as plain as they come.

desk.serve("refunds=tests.agents.refunds:agent")
desk.run("-m", "tests.agents.refunds", "order-1", 80)   # pauses on thread order-1, and exits
effects_in(desk.folder)   # [{"order": "order-1", "paid": 80}], or "declined": the comment
"""

import sys
from typing import TypedDict

from langgraph.graph import START, StateGraph

from feedback.client.langgraph import ask_approval, supervise
from tests.agents.common import on_thread, record_effect, sqlite_saver


class Refund(TypedDict, total=False):
    order: str
    amount: int
    approved: bool
    comment: str | None
    summary: str


def ask(state):
    args = {"order": state["order"], "amount": state["amount"]}
    approval = ask_approval("refund", args, title=f"Refund {state['order']}")
    return {"approved": bool(approval), "comment": approval.comment, **approval.args}


def settle(state):
    if state["approved"]:
        record_effect(order=state["order"], paid=state["amount"])
        return {"summary": f"Paid {state['amount']}"}
    record_effect(order=state["order"], declined=state["comment"])
    return {"summary": "Declined"}


builder = StateGraph(Refund).add_sequence([ask, settle]).add_edge(START, "ask")
graph = builder.compile(checkpointer=sqlite_saver())
agent = supervise(graph, name="refunds", result=lambda state: state["summary"])

if __name__ == "__main__":
    order, amount = sys.argv[1:]
    agent.invoke({"order": order, "amount": int(amount)}, on_thread(order))
