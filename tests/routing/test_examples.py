"""The manual's extensions, all at once in a real desk, from a folder of the user's own."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from feedback.work.outbox import THREADS_PER_LANE
from tests.routing.support import SECRET, fetch, handlings, route, signal, submit
from tests.routing.troubled import tries_of
from tests.support.desk import Desk
from tests.support.problems import problem
from tests.support.processes import ROOT
from tests.support.receivers import Receiver
from tests.support.samples import event
from tests.support.waits import eventually

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture(scope="module")
def desk(template, tmp_path_factory):
    variables = dict(
        line.split("=", 1) for line in (EXAMPLES / "mydesk/settings.env").read_text().split()
    )
    variables["FEEDBACK_HANDLERS"] += ",hangs=tests.routing.troubled.Hangs"
    with Desk(template, tmp_path_factory.mktemp("extended"), **variables) as made:
        shutil.copytree(EXAMPLES, made.folder, dirs_exist_ok=True)
        made.pager = Receiver().start()
        made.callback(made.pager.stop)
        made.env |= {"PAGER_URL": made.pager.url, "no_proxy": "127.0.0.1"}
        yield made.serve(cwd=made.folder)
        assert "Traceback" not in made.server.output


def test_a_low_score_is_enriched_masked_routed_handled_and_published(desk):
    route(desk, "pager:quality", name="evaluators", sources=["evaluator"])
    payload = {"score": 0.1, "said": f"Charge 4242 4242 4242 4242 with {SECRET}"}
    feedback_id = submit(desk, source="evaluator", payload=payload)
    desk.server.wait_for_output("default heard feedback.handled")

    stored = fetch(desk, feedback_id)
    assert (stored["status"], stored["metadata"]) == ("handled", {"region": "eu"})
    assert stored["payload"]["said"] == "Charge [card] with [masked]"
    with closing(sqlite3.connect(desk.folder / "tickets.sqlite3")) as tickets:
        assert tickets.execute("SELECT team, feedback FROM ticket").fetchall() == [
            ("quality", feedback_id)
        ]
    page = desk.pager.wait_for(1)[0].json
    assert (page["team"], page["summary"]) == ("quality", "New feedback: rating")

    archive = desk.folder / "default.jsonl"
    eventually(lambda: archive.exists() and archive.read_text().count("\n") == 3)
    types = [json.loads(line)["type"] for line in archive.read_text().splitlines()]
    assert types == ["feedback.received", "feedback.acknowledged", "feedback.handled"]
    desk.server.wait_for_output(f'{{"event": "feedback.handled", "feedback": "{feedback_id}"')
    desk.server.wait_for_output(f"handler=ticket feedback={feedback_id} try=1 outcome=ok")
    assert SECRET not in desk.server.output + archive.read_text()


def test_the_middleware_and_the_policy_refuse(desk):
    problem(desk.agent.post("/feedback", json=event(source="load_test")), 422)
    path = f"/feedback/{submit(desk, category='correction')}/reject"
    problem(desk.agent.post(path), 409, "illegal-move")
    desk.admin.ok("POST", path)
    rehearsal = submit(desk, payload={"score": 0}, metadata={"rehearsal": True})
    eventually(lambda: "Only a rehearsal." in str(handlings(desk, rehearsal)))
    assert fetch(desk, rehearsal)["status"] == "received"


def test_the_projection_is_folded(desk):
    for latency in (900, 300):
        desk.agent.ok("POST", "/signals", signal("approve", latency_ms=latency))
    path = "/projections/slowest_reaction"
    eventually(lambda: '{"count":2,"ms":900}' in desk.admin.get(path).text)


def test_a_handler_that_hangs_on_every_event_holds_up_no_other(desk):
    route(desk, "hangs", "resolve", name="tools", sources=["tool"])
    ids = [submit(desk, source="tool") for _ in range(6)]
    eventually(lambda: all(fetch(desk, each)["status"] == "resolved" for each in ids))
    eventually(lambda: len(tries_of(desk.folder, "hangs")) == THREADS_PER_LANE)


def test_a_bad_path_stops_a_command_with_one_line(desk):
    result = desk.command("serve", cwd=desk.folder, FEEDBACK_ROUTER="mydesk.router.Missing")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("FEEDBACK_ROUTER cannot be imported: mydesk.router.Missing")


def test_the_examples_pass_the_conformance_suites_with_no_django(desk):
    result = desk.run(
        "-m", "pytest", "-q", "mydesk_test.py", cwd=desk.folder, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    )
    assert "19 passed" in result.stdout, result.stdout + result.stderr
