"""A FastAPI app that resumes its own graph, and streams the rest of the run to its customer.

uvicorn web_app:app --port 9000
curl -N -X POST localhost:9000/orders/A-1/refund
"""

import asyncio
import json
from contextlib import asynccontextmanager
from typing import TypedDict

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph

from feedback.client.langgraph import ask_approval, supervise


class Refund(TypedDict):
    order: str


async def refund(state: Refund):
    say = get_stream_writer()
    if ask_approval("refund", {"order": state["order"]}):
        say("Approved. Contacting the bank.")
        say("Your refund is on its way.")
    else:
        say("Sorry, we cannot refund this order.")


# The open response of each thread. With several processes, use your own pub/sub in its place.
listeners: dict[str, asyncio.Queue] = {}


def on_chunk(thread_id, chunk):
    if thread_id in listeners:
        listeners[thread_id].put_nowait(chunk)


def on_outcome(thread_id, outcome):
    if outcome.state != "delivered":
        on_chunk(thread_id, "Something went wrong. We will email you.")
    if outcome.run != "paused":
        on_chunk(thread_id, None)


@asynccontextmanager
async def lifespan(app):
    async with AsyncSqliteSaver.from_conn_string("agent.sqlite") as checkpointer:
        graph = StateGraph(Refund).add_node(refund).add_edge(START, "refund").compile(checkpointer)
        app.state.agent = agent = supervise(graph, name="shop")
        async with agent.runner(on_chunk=on_chunk, on_outcome=on_outcome, stream_mode="custom"):
            yield


app = FastAPI(lifespan=lifespan)


@app.post("/orders/{order}/refund")
async def request_refund(order: str):
    async def events():
        # Listen first: the answer may come at any moment after the graph has paused.
        listeners[order] = chunks = asyncio.Queue()
        try:
            await app.state.agent.ainvoke({"order": order}, {"configurable": {"thread_id": order}})
            chunk = "A colleague is looking at your refund."
            while chunk is not None:
                yield f"data: {json.dumps(chunk)}\n\n"
                chunk = await chunks.get()
        finally:
            listeners.pop(order, None)

    return StreamingResponse(events(), media_type="text/event-stream")
