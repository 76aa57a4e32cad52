"""The two-node graph that is resumed, by the desk and directly."""

import time

from feedback.client.langgraph import supervise
from tests.agents.common import sqlite_saver
from tests.agents.graphs import asks, chain

graph = chain(sqlite_saver(), ask=asks("Pay?"), pay=lambda state: {"notes": ["paid"]})
# `result` is called once the run has returned, so it can note when the graph finished.
agent = supervise(graph, name="bench", result=lambda state: time.time())
