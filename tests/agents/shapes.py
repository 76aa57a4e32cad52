"""The graph shapes of the kill matrix, and the savers to run them on.

Every question has the same text, so only the desk's care keeps their answers apart.
"""

import os
from contextlib import asynccontextmanager, contextmanager

from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from tests.agents.common import agent_dir
from tests.agents.graphs import Notes, chain

#: How many questions each asks. A held message runs the linear graph a second time.
SHAPES = {"linear": 1} | dict.fromkeys(
    ["next_question", "two_in_a_node", "parallel", "subgraph", "held_message"], 2
)


def build(shape, saver, effect):
    """`effect` is called with a thread's id, a step's name and the answers that it acts on."""

    def node(name, questions):
        def run(state, config):
            answers = [interrupt("?", response_schema={"type": "string"}) for _ in range(questions)]
            answers += (get_runtime().context or {}).values()
            effect(config["configurable"]["thread_id"], name, answers)
            return {"notes": [[name, *answers]]}

        async def run_async(state, config):
            return run(state, config)

        return RunnableLambda(run, run_async)

    last = node("last", 0)
    match shape:
        case "linear" | "held_message":
            return chain(saver, ask=node("ask", 1), last=last)
        case "next_question":
            return chain(saver, one=node("one", 1), two=node("two", 1), last=last)
        case "two_in_a_node":
            return chain(saver, both=node("both", 2), last=last)
        case "subgraph":
            inner = chain(False, one=node("one", 1), two=node("two", 1))
            return chain(saver, inner=inner, last=last)
    builder = StateGraph(Notes).add_node("last", last)
    for name in ("left", "right"):
        builder.add_node(name, node(name, 1)).add_edge(START, name)
    return builder.add_edge(["left", "right"], "last").compile(saver)


@contextmanager
def open_saver(folder=None, postgres_url=None):
    postgres_url = postgres_url or os.environ.get("AGENT_DATABASE_URL")
    if postgres_url:
        with PostgresSaver.from_conn_string(postgres_url) as saver:
            saver.setup()
            yield saver
    else:
        with SqliteSaver.from_conn_string(str((folder or agent_dir()) / "agent.sqlite")) as saver:
            yield saver


@asynccontextmanager
async def open_async_saver():
    postgres_url = os.environ.get("AGENT_DATABASE_URL")
    opening = (
        AsyncPostgresSaver.from_conn_string(postgres_url)
        if postgres_url
        else AsyncSqliteSaver.from_conn_string(str(agent_dir() / "agent.sqlite"))
    )
    async with opening as saver:
        await saver.setup()
        yield saver
