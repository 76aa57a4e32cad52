"""The graphs that are resumed, by the desk and directly."""

import time

from langgraph.types import interrupt

from feedback.client.langgraph import supervise
from tests.agents.common import sqlite_saver
from tests.agents.graphs import asks, chain, fanned_out

graph = chain(sqlite_saver(), ask=asks("Pay?"), pay=lambda state: {"notes": ["paid"]})
# `result` is called once the run has returned, so it can note when the graph finished.
agent = supervise(graph, name="bench", result=lambda state: time.time())

wide = fanned_out(500, lambda state: {"notes": [interrupt(state["item"])]}, sqlite_saver())
wide_agent = supervise(wide, name="wide", result=lambda state: time.time())
unattended = supervise(wide, name="unattended")
