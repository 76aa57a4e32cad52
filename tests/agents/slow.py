"""A graph whose resumed run lasts until the test lets it end. An odd answer makes it fail."""

import sys
import time
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from feedback.client.langgraph import supervise
from tests.agents.common import agent_dir, on_thread, record_effect, sqlite_saver


class Work(TypedDict):
    item: str


def work(state):
    answer = interrupt("Go?", response_schema={"type": "string"})
    record_effect(began=state["item"])
    while not (agent_dir() / "may-end").exists():
        time.sleep(0.02)
    if answer != "go":
        raise ValueError(f"cannot make sense of {answer}")
    record_effect(ended=state["item"])
    return {}


builder = StateGraph(Work).add_node(work).add_edge(START, "work")
agent = supervise(builder.compile(checkpointer=sqlite_saver()), name="slow")

if __name__ == "__main__":
    for thread in sys.argv[1:]:
        agent.invoke({"item": thread}, on_thread(thread))
