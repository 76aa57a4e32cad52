"""A spool that release 0.1 wrote is sent whole. `old_agent.py` says how it was made."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from feedback.client.langgraph import DeskWarning
from feedback.client.wire.threads import PROTOCOL
from reviews.models import Request
from tests.agents.common import on_thread
from tests.client.spool.lines import Line, down, files
from tests.client.spool.old_agent import agent_on
from tests.support.waits import eventually

STORED = Path(__file__).with_name("stored")
ORIGIN = json.loads((STORED / "origin.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::feedback.client.langgraph.DeskWarning")


@pytest.fixture(autouse=True)
def old_files(spool_dir):
    shutil.copytree(STORED / "spool", spool_dir)
    for second, name in enumerate(ORIGIN["notes"], start=1):
        os.utime(next(spool_dir.glob(f"*/{name}")), (second, second))
    return lambda: sorted(path for path in spool_dir.glob("*/*") if path.is_file())


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as opened:
        opened.executescript((STORED / "agent.sql").read_text())
        yield opened


@pytest.fixture
def line(project):
    """The folders are named for the recorded address, which leads to this test's project."""
    made = Line(ORIGIN["key"], url=ORIGIN["url"])
    made.api = project.agent
    return made


def carried_by_request(project):
    found = Request.objects.filter(thread__project=project.id).order_by("position")
    return [(request.thread.name, request.carried) for request in found]


def test_every_kind_arrives(project, line, database, old_files, spool_dir):
    agent_on(database, manager=line.manager).invoke({"amount": 0}, on_thread("new"))

    eventually(lambda: not old_files() and not files(spool_dir))
    failures = line.manager.list(limit=10)
    assert {each.payload.get("error") for each in failures} >= {"Down", "Störung ☃"}
    runs = [project.agent.ok("GET", f"/provenance/runs/{run}") for run in ORIGIN["runs"]]
    assert [run["status"] for run in runs] == ["interrupted", "completed", "interrupted"]
    assert [r["prompt"] for r in project.agent.requests()] == ["Pay 80?", "Pay 5?"]
    assert carried_by_request(project) == [
        ("a", {"configurable": {"tenant": "acme"}}),
        ("b", {"configurable": {"tenant": "beta"}}),
    ]
    leases = [body for body in line.bodies_sent_to("/threads/lease") if body.get("holder")]
    assert {b["thread_id"]: b["protocol"] for b in leases} == {"a": 1, "b": 1, "new": PROTOCOL}


def test_an_old_pause_is_filed_before_a_new_run_of_its_thread(project, line, database):
    agent_on(database, manager=line.manager).invoke(None, on_thread("b", tenant="another"))

    leases = [b for b in line.bodies_sent_to("/threads/lease") if b["thread_id"] == "b"]
    assert leases[0]["protocol"] == 1
    assert next(c for name, c in carried_by_request(project) if name == "b") == {
        "configurable": {"tenant": "beta"}
    }


def test_a_newer_run_of_a_thread_outdates_its_old_note(project, line, database):
    database.executescript("DELETE FROM checkpoints; DELETE FROM writes")
    line.fault = down
    with pytest.warns(DeskWarning, match="reported later"):
        agent_on(database, manager=line.manager).invoke({"amount": 7}, on_thread("b"))

    line.fault = None

    project.agent.pending("b")
    lease = [b for b in line.bodies_sent_to("/threads/lease") if b["thread_id"] == "b"][-1]
    assert (lease["protocol"], "beta" in str(lease)) == (PROTOCOL, False)


def test_another_key_leaves_it_alone(project, database, old_files):
    before, line = old_files(), Line(project.agent.secret, url=ORIGIN["url"])

    agent_on(database, manager=line.manager).invoke({"amount": 0}, on_thread("new"))
    line.manager.flush()

    assert (len(before), old_files(), project.agent.requests()) == (7, before, [])


def test_a_damaged_note_is_set_aside(project, line, database, spool_dir):
    next(spool_dir.glob(f"*/{ORIGIN['notes'][0]}")).write_text("{")

    agent_on(database, manager=line.manager).invoke({"amount": 0}, on_thread("new"))

    project.agent.pending("b")
    eventually(lambda: [path.read_text() for path in files(spool_dir)] == ["{"])
    assert files(spool_dir)[0].suffix == ".refused"
