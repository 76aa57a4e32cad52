"""Input past each limit, or as wasteful as the limits allow, is refused within a little memory."""

import json
import re
import resource
import select
import socket
from pathlib import Path

import pytest
from websockets import ConnectionClosed
from websockets.sync.client import connect

from feedback.client import SyncFeedbackManager
from tests.support.desk import Desk
from tests.support.problems import problem
from tests.support.samples import event

MIB = 1024 * 1024
#: What the desk may take on top of what it has when idle.
ROOM = 320 * MIB
ENDLESS = 4 * ROOM
REPORT = b'{"graph":"g","thread_id":"t","token":1,%s}'


def filled(unit, size=16 * MIB):
    return (unit * ((size - 200) // len(unit)))[:-1]


def unknown_fields(size):
    return b",".join(b'"%06x":0' % number for number in range((size - 200) // 11))


def with_event(**fields):
    return json.dumps(event(**fields)).encode()


REFUSED = {
    "items": ("/feedback/batch", lambda: b'{"items":[%s]}' % filled(b"{},")),
    "texts": ("/feedback/batch", lambda: b'{"items":[%s]}' % filled(b'"ab",')),
    "records": ("/provenance", lambda: b'{"records":[%s]}' % filled(b"[],")),
    "pauses": ("/threads/report", lambda: REPORT % b'"pauses":[%s]' % filled(b"{},")),
    "some pauses": ("/threads/report", lambda: REPORT % b'"pauses":[%s]' % filled(b"{},", MIB)),
    "answered": ("/threads/report", lambda: REPORT % b'"answered":[%s]' % filled(b"0,")),
    "fields": ("/threads/report", lambda: REPORT % unknown_fields(16 * MIB)),
    "fewer fields": ("/threads/report", lambda: REPORT % unknown_fields(10 * MIB)),
    "fields of an item": ("/feedback", lambda: b"{%s}" % unknown_fields(MIB)),
    "versions": ("/deliveries/claim", lambda: b'{"accepts_versions":[%s]}' % filled(b"0,", MIB)),
    "nesting": ("/feedback/batch", lambda: b"[" * MIB),
    "identifier": ("/feedback", lambda: with_event(subject_id="x" * (MIB - 200))),
    "number": ("/feedback/batch", lambda: b'{"items":[%s]}' % filled(b"9")),
}


def status_of(desk, name):
    status = Path(f"/proc/{desk.server.pid}/status").read_text()
    return int(re.search(rf"{name}:\s+(\d+) kB", status)[1]) * 1024


@pytest.fixture(scope="module")
def capped(template, tmp_path_factory):
    with Desk(template, tmp_path_factory.mktemp("capped")) as desk:
        desk.serve().agent.ok("POST", "/feedback", event())
        cap = status_of(desk, "VmData") + ROOM
        resource.prlimit(desk.server.pid, resource.RLIMIT_DATA, (cap, cap))
        yield desk


@pytest.fixture
def desk(capped):
    """Whatever it was sent, it has stored nothing and goes on serving."""
    head = capped.agent.ok("GET", "/log")["head"]
    yield capped
    assert capped.agent.ok("GET", "/log")["head"] == head
    assert "MemoryError" not in capped.server.output


@pytest.mark.parametrize("what", REFUSED)
def test_a_body_that_would_swell_in_memory_is_refused(desk, what):
    path, body = REFUSED[what]
    response = desk.agent.post(path, content=body())
    assert response.status_code in {400, 413, 422}
    assert len(json.dumps(problem(response, response.status_code))) < 50_000


def sent_until_refused(desk, start, piece):
    """The reply's status, to a caller who keeps sending for as long as there is none."""
    with socket.create_connection(("127.0.0.1", desk.port), timeout=90) as line:
        line.sendall(start)
        for _ in range(ENDLESS // len(piece)):
            if select.select([line], [], [], 0)[0]:
                break
            try:
                line.sendall(piece)
            except ConnectionError:
                break
        else:
            pytest.fail("The desk read it all.")
        return int(line.recv(100).split()[1])


@pytest.mark.parametrize(
    "path", ["/api/v1/feedback", "/api/v1/feedback/batch", "/", "/slack/events"]
)
def test_a_body_without_end_is_refused(desk, path):
    start = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert sent_until_refused(desk, start.encode(), b"10000\r\n%s\r\n" % (b" " * 0x10000)) == 413


@pytest.mark.parametrize(
    ("start", "piece"),
    [(b"GET /?", b"x"), (b"GET / HTTP/1.1\r\nName: ", b"x"), (b"GET / HTTP/1.1\r\n", b"a: b\r\n")],
    ids=["address", "header", "headers"],
)
def test_a_head_without_end_is_refused(desk, start, piece):
    assert sent_until_refused(desk, start, piece * 0x10000) in {414, 431}


def test_a_large_message_closes_its_socket(desk):
    url = f"ws://127.0.0.1:{desk.port}/api/v1/log?topic=request.decided"
    key = {"Authorization": desk.agent.headers["Authorization"]}
    with connect(url, additional_headers=key, proxy=None) as listener:
        listener.send(" " * 64 * MIB)  # A few kilobytes, once compressed.
        with pytest.raises(ConnectionClosed) as closed:
            listener.recv(90)
    assert closed.value.rcvd.code == 1009


def test_requests_that_together_outweigh_its_memory_are_all_listed(capped):
    """Read at once, as text and as a reply, they would take more than `ROOM`."""
    context = {"graph_id": "g", "thread_id": "large"}
    filed = [capped.agent.file("a " * 450_000, execution_context=context) for _ in range(100)]
    manager = SyncFeedbackManager(capped.url, capped.agent.secret)
    assert [str(each.id) for each in manager._threads.pending("g", "large")] == [
        each["id"] for each in filed
    ]
    for path in ("/requests", "/feedback"):
        assert len(capped.agent.get(path, params={"limit": 1000}).content) < 4 * MIB
