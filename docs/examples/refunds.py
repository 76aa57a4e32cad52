"""A graph that asks before it pays.

feedback-desk serve --graph refunds=refunds.py:agent
python refunds.py A-1042 80
"""

import sqlite3
import sys
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from feedback.client.langgraph import ask_approval, supervise


class Refund(TypedDict, total=False):
    order: str
    amount: float
    payment: dict | None
    outcome: str


def review(state: Refund) -> Refund:
    args = {"order": state["order"], "amount": state["amount"]}
    approval = ask_approval("refund", args, title=f"Refund order {state['order']}")
    if not approval:
        return {"payment": None, "outcome": f"Declined: {approval.comment or 'no reason given'}"}
    return {"payment": {**approval.args, "key": approval.idempotency_key}}


def pay(state: Refund) -> Refund:
    if not (payment := state["payment"]):
        return {}
    print(f"Paying {payment['amount']:.2f} for {payment['order']}, under the key {payment['key']}")
    return {"outcome": f"Paid {payment['amount']:.2f}"}


builder = StateGraph(Refund).add_sequence([review, pay]).add_edge(START, "review")
checkpointer = SqliteSaver(sqlite3.connect("agent.sqlite", check_same_thread=False))
graph = builder.compile(checkpointer=checkpointer)
agent = supervise(graph, name="refunds", result=lambda state: state["outcome"])

if __name__ == "__main__":
    order, amount = sys.argv[1], float(sys.argv[2])
    config = {"configurable": {"thread_id": order}}
    agent.invoke({"order": order, "amount": amount}, config)
    for request in agent.pending(config):
        print(f"Waiting for a reviewer at {request.url}")
