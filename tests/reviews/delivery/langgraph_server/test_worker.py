"""A real desk, whose Celery worker does it all by itself."""

import re
import shutil

import pytest

from tests.reviews.delivery.langgraph_server.dev_server import chat, dev_server
from tests.support.processes import PYTHON, ROOT
from tests.support.waits import eventually

pytestmark = pytest.mark.langgraph_server

EXAMPLE = ROOT / "docs/examples/langgraph_server"


@pytest.fixture
def desk(new_desk):
    quick = {"FEEDBACK_SERVER_SCAN_SECONDS": 0.2, "FEEDBACK_LEASE_SECONDS": 3}
    return new_desk(FEEDBACK_PRIVATE_HOSTS="127.0.0.1", **quick).serve()


def test_the_example_is_paid_once_approved(desk, tmp_path):
    with dev_server(shutil.copytree(EXAMPLE, tmp_path / "example")) as url:
        desk.admin.ok("PUT", "/servers/dev", {"url": url})
        asker = desk.spawn(PYTHON, EXAMPLE / "ask.py", url).wait_for_output("is waiting")
        (request,) = desk.auditor.pending(re.search(r"Thread (\S+)", asker.output)[1])

        desk.reviewer.decide(request)

        assert desk.auditor.delivery(request)["run"] == "finished"
        assert asker.wait() == 0
    assert (request["title"], asker.output.splitlines()[-1]) == ("Refund 80?", "Paid")
    desk.assert_log_verifies()


def test_a_desk_that_is_killed_during_a_resume_does_not_answer_twice(desk, app):
    desk.admin.ok("PUT", "/servers/main", {"url": app.url, "key": app.key})
    thread = app.pause("twice")
    (first,) = desk.auditor.pending(thread.id)
    thread.switch("slow").touch()
    desk.reviewer.decide(first)
    eventually(lambda: len(thread.runs) == 3)
    desk.server.kill()
    thread.switch("slow").unlink()
    thread.settle()

    desk.serve()

    delivery = desk.auditor.delivery(first)
    (second,) = desk.auditor.pending(thread.id)
    assert (delivery["state"], delivery["next_requests"]) == ("delivered", [second["id"]])
    assert (len(thread.runs), thread.effects) == (3, [])
    assert app.key not in desk.server.output
    desk.assert_log_verifies()


def test_an_answer_that_waits_for_another_call_goes_when_that_is_decided(desk, app):
    desk.admin.ok("PUT", "/servers/main", {"url": app.url, "key": app.key})
    thread = app.pause("per_call", chat(80, 90))
    first, second = sorted(
        desk.auditor.pending(thread.id, count=2), key=lambda r: r["prompt"]["args"]["amount"]
    )
    desk.reviewer.decide(first)
    eventually(lambda: "Other tool calls" in (desk.auditor.fetch(first)["delivery"]["cause"] or ""))
    thread.switch("open").touch()

    desk.reviewer.decide(second, "reject")

    assert [desk.auditor.delivery(each)["state"] for each in (first, second)] == ["delivered"] * 2
    assert thread.effects == [{"paid": 80}]
