"""The agent that wrote `stored/`, run as a program on release 0.1's code with no desk listening.

As users' spools are, that folder is frozen. `origin.json` has the address and the runs' ids.
"""

import json
import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from langgraph_xai import XAIRuntime

from feedback.client import SyncFeedbackManager
from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.langgraph import supervise


class Order(TypedDict):
    amount: int


def ask(state):
    return {"amount": interrupt(f"Pay {state['amount']}?") if state["amount"] else 0}


def agent_on(database, **options):
    graph = StateGraph(Order).add_node(ask).add_edge(START, "ask").compile(SqliteSaver(database))
    return supervise(graph, name="orders", carry=["tenant"], **options)


def _throw(message):
    raise ValueError(message)


def _write(folder):
    database, runtime = sqlite3.connect(":memory:", check_same_thread=False), XAIRuntime()
    agent = agent_on(database, xai_runtime=runtime)
    with runtime.collect_runs() as runs:
        for thread_id, tenant, amount in (("a", "acme", 80), ("b", "early", 0), ("b", "beta", 5)):
            agent.invoke(
                {"amount": amount}, {"configurable": {"thread_id": thread_id, "tenant": tenant}}
            )
    for message in ("Down", "Störung ☃"):
        with suppress(ValueError):
            RunnableLambda(_throw).invoke(message, {"callbacks": [FeedbackCallbackHandler()]})
        SyncFeedbackManager().flush()
    origin = {
        "url": os.environ["FEEDBACK_URL"],
        "key": os.environ["FEEDBACK_API_KEY"],
        "runs": [str(run.run_id) for run in runs],
        # Git keeps no times, and a note has no other order.
        "notes": [
            path.name
            for path in sorted(folder.rglob("*.json"), key=os.path.getmtime)
            if "-" not in path.name
        ],
    }
    (folder / "origin.json").write_text(json.dumps(origin, indent=1) + "\n")
    (folder / "agent.sql").write_text("".join(f"{line}\n" for line in database.iterdump()))


if __name__ == "__main__":
    _write(Path(sys.argv[1]))
