"""Limits and waits, over real HTTP."""

import json
import select
import socket
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPResponse

import psycopg
import pytest

from tests.support.desk import Desk
from tests.support.problems import faulty_fields, problem
from tests.support.samples import event, nested
from tests.support.wire import reply_to, started_call

MIB = 1024 * 1024
RATE_LIMIT = 40


@pytest.fixture(scope="module")
def strict(template, tmp_path_factory):
    """A desk with low limits."""
    variables = {
        "FEEDBACK_RATE_LIMIT": RATE_LIMIT,
        "FEEDBACK_LOCK_TIMEOUT": 0.3,
        "FEEDBACK_MAX_WAIT_SECONDS": 1,
        "FEEDBACK_MAX_PAGE_SIZE": 2,
    }
    with Desk(template, tmp_path_factory.mktemp("strict"), **variables) as desk:
        yield desk.serve()


@contextmanager
def log_held_elsewhere(desk):
    if url := desk.env["FEEDBACK_DATABASE_URL"]:
        connection, lock = psycopg.connect(url), "SELECT 1 FROM log_head FOR UPDATE"
    else:
        connection, lock = sqlite3.connect(desk.folder / "data/desk.sqlite3"), "BEGIN IMMEDIATE"
    with closing(connection):
        connection.execute(lock)
        yield


def body_of_size(size):
    empty = json.dumps(event(payload={"text": ""}))
    return json.dumps(event(payload={"text": "x" * (size - len(empty))})).encode()


def test_an_item_may_take_exactly_one_mebibyte(served):
    assert served.agent.post("/feedback", content=body_of_size(MIB)).status_code == 201
    problem(served.agent.post("/feedback", content=body_of_size(MIB + 1)), 413, "too-large")


@pytest.mark.parametrize(
    ("method", "path", "limit"),
    [
        ("POST", "/requests", 29 * MIB),
        ("POST", "/feedback/batch", 16 * MIB),
        ("PUT", "/queues/finish", MIB),
    ],
)
def test_a_body_that_is_declared_too_large_is_refused_unread(served, method, path, limit):
    with started_call(served, method, path, Content_Length=limit + 1) as call:
        status, refusal = reply_to(call)
    assert (status, refusal["detail"]) == (413, f"body: may take at most {limit} bytes.")


def test_a_chunked_body_is_refused_before_it_ends(served):
    with started_call(served, "POST", "/feedback", Transfer_Encoding="chunked") as call:
        call.send(b"%x\r\n%s\r\n" % (MIB + 1, b" " * (MIB + 1)))
        assert reply_to(call)[0] == 413


def test_a_chunked_body_within_the_limit_is_read(served):
    body = body_of_size(500)
    assert served.agent.post("/feedback", content=iter([body[:9], body[9:]])).status_code == 201


def answer_to(desk, head):
    with socket.create_connection(("127.0.0.1", desk.port), timeout=30) as line:
        line.sendall(head)
        with HTTPResponse(line) as response:
            response.begin()
            return response.status, response.read()


@pytest.mark.parametrize(("size", "status"), [(65_535, 200), (65_536, 414), (100_000, 414)])
def test_an_address_may_take_65_535_bytes(served, size, status):
    head = b"GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" % b"/healthz?".ljust(size, b"x")
    got, body = answer_to(served, head)
    assert got == status
    assert got == 200 or json.loads(body)["status"] == status


@pytest.mark.parametrize(("size", "status"), [(128 * 1024, 200), (128 * 1024 + 1, 431)])
def test_the_address_and_headers_may_take_exactly_128_kibibytes(served, size, status):
    start = b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nName: "
    assert answer_to(served, start.ljust(size - 4, b"x") + b"\r\n\r\n")[0] == status


@pytest.mark.parametrize(
    ("count", "size", "status"), [(128, 9, 401), (129, 9, 431), (6, 8192, 401), (6, 8193, 431)]
)
def test_a_websocket_may_be_opened_with_128_headers_of_8_kibibytes(served, count, size, status):
    start = (
        b"GET /api/v1/log HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\n"
        b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        b"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
    )
    others = (b"Name: ".ljust(size - 2, b"x") + b"\r\n") * (count - 5)
    assert answer_to(served, start + others + b"\r\n")[0] == status


def test_a_batch_may_be_larger_than_an_item_and_hold_a_thousand(served):
    items = [event(payload={"text": "x" * 1100})] * 1000
    outcomes = served.stranger.ok("POST", "/feedback/batch", {"items": items})["items"]
    assert len({outcome["feedback_id"] for outcome in outcomes}) == 1000
    problem(served.stranger.post("/feedback/batch", json={"items": [*items, event()]}), 413)


def test_nesting_and_identifiers_are_bounded(served):
    response = served.agent.post("/feedback", json=event(payload=nested(65), subject_id="x" * 256))
    assert faulty_fields(response) == ["payload", "subject_id"]


def test_a_key_past_its_rate_is_told_when_to_come_back_and_others_go_on(strict):
    # Twice the limit, since a new minute may begin on the way.
    responses = (strict.stranger.get("/requests") for _ in range(2 * RATE_LIMIT + 1))
    served_count, refused = next((n, r) for n, r in enumerate(responses) if not r.is_success)
    problem(refused, 429, "rate-limited")
    assert served_count >= RATE_LIMIT
    assert 1 <= int(refused.headers["Retry-After"]) <= 60
    assert strict.auditor.get("/requests").status_code == 200


def test_a_page_is_capped(strict):
    strict.agent.ok("POST", "/feedback/batch", {"items": [event()] * 3})
    page = strict.agent.ok("GET", "/feedback", params={"limit": 10**30})
    assert (len(page["items"]), bool(page["next_cursor"])) == (2, True)


def test_a_wait_is_capped_and_ends_with_the_request_as_it_stands(strict):
    request = strict.agent.file()
    response = strict.agent.get(f"/requests/{request['id']}", params={"wait": 1e9})
    assert response.json() == request
    assert "x-desk-wait" not in response.headers


def test_a_lock_timeout_is_a_503_that_stores_nothing_and_stops_no_reader(strict):
    request = strict.agent.file()
    with log_held_elsewhere(strict):
        response = strict.reviewer.try_to_decide(request)
        assert strict.agent.fetch(request) == request
    problem(response, 503, "unavailable")
    assert int(response.headers["Retry-After"]) >= 1
    assert strict.reviewer.decide(request)["state"] == "approved"


def test_forty_waits_starve_nothing_and_all_hear_the_decision(served):
    """There are four threads and sixteen connections: a wait that held one would block the rest."""
    request = served.agent.file()
    path = f"/requests/{request['id']}?wait=60"
    with ExitStack() as calls:
        waits = [calls.enter_context(started_call(served, "GET", path)) for _ in range(40)]
        assert served.agent.fetch(request) == request
        assert select.select([wait.sock for wait in waits], [], [], 0)[0] == []
        served.reviewer.decide(request)
        assert {reply_to(wait)[1]["state"] for wait in waits} == {"approved"}
