"""A refund agent that gives its reasons.

feedback-desk serve --graph refunds=explained.py:agent
python explained.py A-1042 80
"""

import sqlite3
import sys
from typing import TypedDict

from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph_xai import DecisionFactor, XAIRuntime

from feedback.client.langgraph import ask_approval, supervise

runtime = XAIRuntime(application_id="shop")


class Refund(TypedDict, total=False):
    order: str
    amount: float
    outcome: str


@tool
def days_since(order: str) -> int:
    """How long ago an order was delivered."""
    return 12


@tool
def pay(order: str, amount: float) -> str:
    """Pay a customer back."""
    return f"Paid {amount:.2f} for {order}"


async def explain(order, days):
    delivery = await runtime.record_evidence(
        "tool_result", summary=f"Order {order} was delivered {days} days ago."
    )
    await runtime.record_decision(
        "Refund in full",
        candidate_actions=["Refund in full", "Offer store credit"],
        factors=[
            DecisionFactor(name="Days", value=days, weight=0.8, evidence_ids=[delivery.id]),
            DecisionFactor(name="Box opened", value=True, weight=-0.2),
        ],
        policy_references=["Returns within 30 days"],
    )


def assess(state: Refund) -> Refund:
    # An async node would await `explain`.
    runtime.run_sync(explain(state["order"], days_since.invoke(state["order"])))
    return {}


def refund(state: Refund) -> Refund:
    args = {"order": state["order"], "amount": state["amount"]}
    approval = ask_approval("refund", args, title=f"Refund order {state['order']}")
    return {"outcome": pay.invoke(approval.args) if approval else "Declined"}


builder = StateGraph(Refund).add_sequence([assess, refund]).add_edge(START, "assess")
checkpointer = SqliteSaver(sqlite3.connect("agent.sqlite", check_same_thread=False))
agent = supervise(builder.compile(checkpointer), name="refunds", xai_runtime=runtime)

if __name__ == "__main__":
    order, amount = sys.argv[1], float(sys.argv[2])
    agent.invoke({"order": order, "amount": amount}, {"configurable": {"thread_id": order}})
