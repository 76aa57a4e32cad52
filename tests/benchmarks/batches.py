"""Batches of 500 over HTTP, against the bare driver writing the very same rows."""

import shutil
import sqlite3
import statistics
import time
from contextlib import closing

from tests.benchmarks.figures import Figure
from tests.benchmarks.peer import FEEDBACK
from tests.support.desk import Desk

SIZE, BATCHES = 500, 20
_TABLES = ("records_event", "log_entry", "log_content")


def figures(template, folder):
    with Desk(template, folder) as desk:
        desk.prints_output = False
        shutil.copytree(folder / "data", folder / "bare")
        desk.serve()
        ours = SIZE / statistics.median(_seconds_to_post(desk) for _ in range(BATCHES))
        desk.server.stop()
    bare = SIZE / statistics.median(_seconds_to_write(folder))
    yield Figure("Batches of 500: the desk", ours, "a second")
    yield Figure("Batches of 500: the bare driver", bare, "a second")
    yield Figure("Batches of 500, against the bare driver", ours / bare, "times", at_least=1 / 4)


def _seconds_to_post(desk):
    request = desk.agent.build_request("POST", "/feedback/batch", json={"items": [FEEDBACK] * SIZE})
    started = time.perf_counter()
    reply = desk.agent.send(request)
    taken = time.perf_counter() - started
    assert all("feedback_id" in item for item in reply.json()["items"])
    return taken


def _seconds_to_write(folder):
    """Into the same schema, with its indexes and durability: one transaction for each batch."""
    with closing(sqlite3.connect(folder / "data/desk.sqlite3")) as source:
        newest = f"ORDER BY rowid DESC LIMIT {SIZE * BATCHES}"
        rows = {t: source.execute(f"SELECT * FROM {t} {newest}").fetchall()[::-1] for t in _TABLES}
    with closing(sqlite3.connect(folder / "bare/desk.sqlite3")) as bare:
        bare.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
        for start in range(0, SIZE * BATCHES, SIZE):
            started = time.perf_counter()
            with bare:
                for table, stored in rows.items():
                    sql = f"INSERT INTO {table} VALUES ({', '.join('?' * len(stored[0]))})"
                    bare.executemany(sql, stored[start : start + SIZE])
            yield time.perf_counter() - started
