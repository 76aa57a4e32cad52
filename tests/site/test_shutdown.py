"""SIGTERM lets what has begun finish, within a bound, and lets nothing else begin."""

import json
import signal
import socket

import httpx
import pytest

from tests.agents.common import effects_in
from tests.notifications.sends import history, subscribe
from tests.support.operations import output_of
from tests.support.receivers import Receiver
from tests.support.samples import event
from tests.support.waits import eventually
from tests.support.wire import reply_to, started_call

pytestmark = pytest.mark.faults

SLOW = "slow=tests.agents.slow:agent"


@pytest.fixture
def receiver():
    made = Receiver().start()
    yield made
    made.stop()


def refuses_connections(desk):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", desk.port)) != 0


def test_a_call_a_job_and_a_resume_all_finish_and_what_is_next_waits(new_desk, receiver):
    desk = new_desk(
        FEEDBACK_PRIVATE_HOSTS="127.0.0.1",
        FEEDBACK_RESUME_THREADS=1,
        FEEDBACK_SEND_TIMEOUT=600,
        FEEDBACK_SHUTDOWN_SECONDS=600,
        FEEDBACK_LOG_FORMAT="json",
        FEEDBACK_LOG_LEVEL="DEBUG",
    ).serve(SLOW)
    subscribe(desk.admin, receiver, "request.decided")
    output_of(desk.run("-m", "tests.agents.slow", "first", "second"))
    first, second = (desk.agent.pending(thread)[0] for thread in ("first", "second"))
    receiver.may_reply.clear()
    desk.reviewer.decide(first, "respond", value="go")
    eventually(lambda: receiver.calls and effects_in(desk.folder))
    desk.reviewer.decide(second, "respond", value="Maya's own words")
    body = json.dumps(event()).encode()

    with started_call(
        desk, "POST", "/feedback", Content_Length=len(body), X_Request_ID="upload"
    ) as upload:
        httpx.post(f"{desk.url}/welcome/a-links-secret/")
        desk.server.signal(signal.SIGTERM)
        eventually(lambda: refuses_connections(desk))
        (desk.folder / "may-end").touch()
        eventually(lambda: effects_in(desk.folder, ended="first"))
        upload.send(body)
        assert reply_to(upload)[0] == 201
    assert desk.server.running
    receiver.may_reply.set()

    assert desk.server.wait() == 0
    assert (len(effects_in(desk.folder)), len(receiver.calls)) == (2, 1)
    logged = desk.server.output

    desk.serve(SLOW, FEEDBACK_SHUTDOWN_SECONDS=0.5)
    assert [desk.agent.delivery(each)["run"] for each in (first, second)] == ["finished", "error"]
    assert len(effects_in(desk.folder, began="first")) == 1
    sends = eventually(lambda: [s for s in history(desk.admin) if s["state"] == "sent"][1:])
    assert [send["tries"] for send in sends] == [1]
    assert_is_a_clean_log(logged + desk.server.output, sends[0]["id"], desk.agent.delivery(second))

    receiver.may_reply.clear()
    desk.reviewer.decide(desk.agent.file())
    receiver.wait_for(3)
    assert desk.server.stop() == 0
    assert "Unfinished work is left" in desk.server.output


def assert_is_a_clean_log(logged, job_id, failed):
    lines = [json.loads(line) for line in logged.splitlines()]
    (upload,) = (line for line in lines if line.get("http_request_id") == "upload")
    assert (upload["route"], upload["status"]) == ("/api/v1/feedback", 201)
    assert [line["job_kind"] for line in lines if line.get("job_id") == job_id] == ["webhooks.send"]
    (failure,) = (line for line in lines if "errors" in line)
    assert failure["errors"][0]["error"] == "ValueError"
    assert (failure["graph"], failure["delivery_id"]) == ("slow", failed["id"])
    for private in ("Maya", "a-links-secret", "fdk_", "fdp_", "/hook"):
        assert private not in logged
