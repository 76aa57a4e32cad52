"""A graph for `langgraph dev`. It knows nothing of the desk, and needs no model."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Order(TypedDict, total=False):
    amount: int
    outcome: str


def refund(order: Order) -> Order:
    approved = interrupt(f"Refund {order['amount']}?")
    return {"outcome": "Paid" if approved else "Declined"}


graph = StateGraph(Order).add_node(refund).add_edge(START, "refund").compile()
