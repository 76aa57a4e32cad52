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
    outcome: str


def pay(order, amount, idempotency_key):
    print(f"Paying {amount:.2f} for {order}, under the key {idempotency_key}")


def refund(state: Refund) -> Refund:
    args = {"order": state["order"], "amount": state["amount"]}
    approval = ask_approval("refund", args, title=f"Refund order {state['order']}")
    if not approval:
        return {"outcome": f"Declined: {approval.comment or 'no reason given'}"}
    pay(**approval.args, idempotency_key=approval.idempotency_key)
    return {"outcome": f"Paid {approval.args['amount']:.2f}"}


builder = StateGraph(Refund).add_node(refund).add_edge(START, "refund")
checkpointer = SqliteSaver(sqlite3.connect("agent.sqlite", check_same_thread=False))
graph = builder.compile(checkpointer=checkpointer)
agent = supervise(graph, name="refunds", result=lambda state: state["outcome"])

if __name__ == "__main__":
    order, amount = sys.argv[1], float(sys.argv[2])
    config = {"configurable": {"thread_id": order}}
    agent.invoke({"order": order, "amount": amount}, config)
    for request in agent.pending(config):
        print(f"Waiting for a reviewer at {request.url}")
