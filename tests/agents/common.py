"""What the sample agents share. They keep their files in the folder that AGENT_DIR names."""

import json
import os
import sqlite3
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver


def agent_dir():
    return Path(os.environ["AGENT_DIR"])


def sqlite_saver():
    return SqliteSaver(sqlite3.connect(agent_dir() / "agent.sqlite", check_same_thread=False))


def record_effect(**effect):
    """Stands for the payment or the email: it lasts, and shows if it happened twice."""
    with (agent_dir() / "effects.jsonl").open("a") as file:
        file.write(json.dumps(effect) + "\n")


def effects_in(folder, **having):
    file = folder / "effects.jsonl"
    effects = map(json.loads, file.read_text().splitlines() if file.exists() else [])
    return [effect for effect in effects if having.items() <= effect.items()]


def on_thread(thread_id, **configurable):
    return {"configurable": {"thread_id": thread_id, **configurable}}
