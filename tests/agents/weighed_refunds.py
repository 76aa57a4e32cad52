"""The refunds graph, with a first node that records its evidence with langgraph-xai.

desk.run("-m", "tests.agents.weighed_refunds", "order-1", 80)   # pauses on thread order-1
"""

import sys

from langgraph.graph import START, StateGraph
from langgraph_xai import DecisionFactor, SourceReference, XAIRuntime

from feedback.client.langgraph import supervise
from tests.agents.common import on_thread, sqlite_saver
from tests.agents.refunds import Refund, ask, settle

runtime = XAIRuntime(application_id="shop")


def weigh(state):
    source = SourceReference(source_id="Payments", source_type="ledger")
    found = f"{state['order']} was charged twice."
    evidence = runtime.run_sync(runtime.record_evidence("record", summary=found, source=source))
    factor = DecisionFactor(name="Double charge", value=True, weight=1, evidence_ids=[evidence.id])
    decision = runtime.record_decision(
        "Ask to refund", decision_type="escalation", factors=[factor]
    )
    runtime.run_sync(decision)
    return {}


builder = StateGraph(Refund).add_sequence([weigh, ask, settle]).add_edge(START, "weigh")
graph = builder.compile(checkpointer=sqlite_saver())
agent = supervise(graph, name="refunds", result=lambda state: state["summary"], xai_runtime=runtime)

if __name__ == "__main__":
    order, amount = sys.argv[1:]
    agent.invoke({"order": order, "amount": int(amount)}, on_thread(order))
