"""Imports that are killed halfway."""

import json
import re

import httpx
import pytest

from tests.support.processes import PYTHON, ROOT, free_port, redis_server
from tests.support.seed import PASSWORD
from tests.support.waits import eventually
from tests.transfer.files import HEADER

# Each row is there twice, and none has an id.
NUMBERS = [*range(2000)] * 2
FILE = "\n".join([f"{HEADER},score", *(f"human,rating,run,r,{number}" for number in NUMBERS)])


def has_begun(desk):
    return desk.auditor.ok("GET", "/feedback", params={"limit": 1})["items"]


def scores(desk):
    lines = desk.command("exportfeedback").stdout.splitlines()
    return [json.loads(line)["payload"]["score"] for line in lines]


def test_a_command_that_is_killed_and_run_again_has_each_row_once(new_desk):
    desk = new_desk().serve()
    (path := desk.folder / "scores.csv").write_text(FILE)
    importing = desk.spawn(PYTHON, ROOT / "manage.py", "importfeedback", path)
    eventually(lambda: has_begun(desk))
    importing.kill()

    again = desk.command("importfeedback", "-", stdin=FILE)
    added, known = re.search(r"(\S+) added, (\S+) already there, 0 bad", again.stdout).groups()
    assert "0" not in {added, known}
    assert scores(desk) == NUMBERS
    desk.assert_log_verifies()


@pytest.mark.parametrize("has_broker", [False, True], ids=["embedded", "scaled"])
def test_an_upload_outlives_its_worker(new_desk, has_broker):
    desk = new_desk(FEEDBACK_LEASE_SECONDS=2)
    if has_broker:
        port = free_port()
        desk.enter_context(redis_server(port))
        desk.env["FEEDBACK_BROKER_URL"] = f"redis://127.0.0.1:{port}/0"
        desk.serve().start("scheduler")

    def start_worker():
        return desk.start("worker") if has_broker else desk.serve().server

    worker = start_worker()
    browser = desk.enter_context(httpx.Client(base_url=desk.url, follow_redirects=True, timeout=60))

    def post(url, files=None, **fields):
        browser.get(url)
        token = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        return browser.post(url, data=fields | token, files=files).raise_for_status()

    post("/sign-in/", login="admin@example.com", password=PASSWORD)
    url = post("/settings/data/", {"file": ("scores.csv", FILE)}).url
    eventually(lambda: "Import 4,000 rows" in browser.get(url).text)
    post(url, confirm="yes")
    eventually(lambda: has_begun(desk))
    worker.kill()
    assert len(scores(desk)) < len(NUMBERS)
    start_worker()

    eventually(lambda: "has been deleted" in browser.get(url).text)
    assert "<dt>Added</dt><dd>4,000</dd>" in browser.get(url).text
    assert scores(desk) == NUMBERS
    desk.assert_log_verifies()
