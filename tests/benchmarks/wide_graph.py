"""A graph with 500 parallel questions. Importing it opens the checkpointer in AGENT_DIR."""

import time

from langgraph.types import interrupt

from feedback.client.langgraph import supervise
from tests.agents.common import sqlite_saver
from tests.agents.graphs import fanned_out

wide = fanned_out(500, lambda state: {"notes": [interrupt(state["item"])]}, sqlite_saver())
wide_agent = supervise(wide, name="wide", result=lambda state: time.time())
unattended = supervise(wide, name="unattended")
