"""A disk that fills: the kernel refuses the desk's writes past a size, for a while."""

import resource
from contextlib import contextmanager

import pytest

from tests.support.desk import Desk
from tests.support.problems import problem
from tests.support.receivers import Receiver
from tests.support.samples import approval, event
from tests.support.sessions import post_form, signed_in

ROOM = 1024 * 1024
FILLER = event(payload={"text": "x" * 50_000})


@pytest.fixture
def receiver():
    started = Receiver().start()
    yield started
    started.stop()


@pytest.fixture
def desk(template_on, tmp_path, receiver):
    hosts = f"127.0.0.1:{receiver.port}"
    with Desk(template_on("sqlite"), tmp_path, FEEDBACK_PRIVATE_HOSTS=hosts) as made:
        yield made.serve()


@contextmanager
def files_limited(desk, size):
    usual = resource.prlimit(desk.server.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(desk.server.pid, resource.RLIMIT_FSIZE, (size, usual[1]))
    yield
    resource.prlimit(desk.server.pid, resource.RLIMIT_FSIZE, usual)


def written(desk):
    return (desk.folder / "data/desk.sqlite3-wal").stat().st_size


def stored(desk):
    events = desk.agent.ok("GET", "/feedback", params={"limit": 1000})["items"]
    return {each["feedback_id"] for each in events}


def test_a_full_disk_is_a_503_that_stores_nothing_and_ends_without_a_restart(desk, receiver):
    desk.admin.ok("PUT", "/webhooks/crm", {"url": receiver.url, "topics": ["request.decided"]})
    request = desk.agent.file(approval())
    acknowledged = {request["feedback_id"]}
    with signed_in(desk) as browser:
        page = browser.get(f"/requests/{request['id']}/")
        ballot = {"digest": request["digest"], "item0-mode": "approve"}

        # The room runs out part of the way through a transaction.
        with files_limited(desk, written(desk) + ROOM):
            while (reply := desk.agent.post("/feedback", json=FILLER)).is_success:
                acknowledged.add(reply.json()["feedback_id"])
                assert len(acknowledged) < 100
        refusals = [reply]
        with files_limited(desk, 0):
            refusals += [
                desk.agent.post("/feedback/batch", json={"items": [event()] * 3}),
                desk.agent.post("/requests", json={"title": "Another", "prompt": 1}),
                desk.reviewer.try_to_decide(request),
            ]
            clicked = post_form(browser, page, decision="send", **ballot)
            assert desk.agent.fetch(request) == request
            assert browser.get("/").status_code == 200

    for refusal in refusals:
        assert "disk may be full" in problem(refusal, 503, "unavailable")["detail"]
        assert int(refusal.headers["Retry-After"]) >= 1
    assert (clicked.status_code, "disk may be full" in clicked.text) == (503, True)
    assert len(acknowledged) > 1
    assert stored(desk) == acknowledged

    acknowledged.add(desk.agent.ok("POST", "/feedback", FILLER)["feedback_id"])
    assert len(desk.reviewer.decide(request)["decisions"]) == 1
    assert receiver.wait_for(1)[0].json["data"]["request_id"] == request["id"]
    desk.server.kill()
    assert stored(desk.serve()) == acknowledged
    desk.assert_log_verifies()
