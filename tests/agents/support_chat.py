"""A `create_agent` chat on PostgreSQL, run as a script and imported by its resumer.

ASK_ABOVE stands for a deploy. Its context has a class of this file, a Decimal and a live object.
"""

import os
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.postgres import PostgresSaver

from feedback.client.langgraph import supervise
from tests.agents.common import on_thread, record_effect
from tests.agents.graphs import SupportModel

ASK_ABOVE = int(os.environ.get("ASK_ABOVE", "10"))


class Region(Enum):
    US, EU = "us", "eu"


@dataclass
class Context:
    tenant: str = "default"
    dry_run: bool = False
    region: Region = Region.US
    fee: Decimal = Decimal(0)
    bank: object = field(default_factory=threading.Lock)


@tool
def refund(amount: int, runtime: ToolRuntime[Context]):
    """Pay a customer back."""
    run = runtime.context
    with run.bank:
        paid = f"{amount - run.fee} in {run.region.name}"
        record_effect(paid=paid, tenant=run.tenant, dry_run=run.dry_run)
    return f"Paid {paid}"


def is_large(call):
    return call.tool_call["args"]["amount"] > ASK_ABOVE


def build(saver):
    gate = {"allowed_decisions": ["approve", "edit", "reject"], "when": is_large}
    middleware = [HumanInTheLoopMiddleware({"refund": gate}, interrupt_mode="per_call")]
    graph = create_agent(
        SupportModel(), [refund], middleware=middleware, context_schema=Context, checkpointer=saver
    )
    return supervise(graph, name="support", result=lambda state: state["messages"][-1].text)


@contextmanager
def open_agent():
    with PostgresSaver.from_conn_string(os.environ["AGENT_DATABASE_URL"]) as saver:
        saver.setup()
        yield build(saver)


if __name__ == "__main__":
    with open_agent() as agent:
        context = Context("acme", dry_run=True, region=Region.EU, fee=Decimal("0.50"))
        for text in sys.argv[1:]:
            state = agent.invoke({"messages": text}, on_thread("kim"), context=context)
            print("waiting" if "__interrupt__" in state else "done")
        if not sys.argv[1:]:
            print(*(m.text for m in agent.get_state(on_thread("kim")).values["messages"]), sep="\n")
