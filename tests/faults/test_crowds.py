"""Many writers, and many who wait, keep nobody out."""

import resource
import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from websockets.sync.client import connect

from tests.support.desk import Desk
from tests.support.processes import free_port, redis_server
from tests.support.samples import event
from tests.support.sessions import signed_in
from tests.support.wire import reply_to, started_call

WRITERS, ROUNDS = 32, 2
WAITS, SOCKETS = 500, 200
POOL = 4


@pytest.fixture(scope="module", autouse=True)
def _room_for_sockets():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))


@pytest.fixture(scope="module")
def sqlite(template_on, tmp_path_factory):
    with Desk(template_on("sqlite"), tmp_path_factory.mktemp("crowded")) as desk:
        yield desk.serve()


@pytest.fixture
def postgresql(template_on, tmp_path):
    """A web process of the scaled mode. A few waits that kept a connection would empty its pool."""
    port = free_port()
    variables = {
        "FEEDBACK_BROKER_URL": f"redis://127.0.0.1:{port}/0",
        "FEEDBACK_DATABASE_POOL": POOL,
    }
    with redis_server(port), Desk(template_on("postgresql"), tmp_path, **variables) as desk:
        yield desk.serve()


def test_32_writers_on_sqlite_see_no_lock_error_with_commands_writing_beside_them(sqlite):
    def write(number):
        for _ in range(ROUNDS):
            mine = {"subject_id": "crowd"}
            sqlite.agent.ok("POST", "/feedback", event(**mine))
            sqlite.agent.ok("POST", "/feedback/batch", {"items": [event(**mine)] * 4})
            sqlite.reviewer.decide(sqlite.agent.file(number, **mine))

    with ThreadPoolExecutor(WRITERS + 1) as pool:
        command = pool.submit(sqlite.command, "createkey", "--name", "beside")
        list(pool.map(write, range(WRITERS)))

    assert command.result().returncode == 0, command.result().stderr
    events = sqlite.agent.ok("GET", "/feedback", params={"subject_id": "crowd", "limit": 1000})
    assert len(events["items"]) == WRITERS * ROUNDS * 6
    assert "locked" not in sqlite.server.output
    sqlite.assert_log_verifies()


@contextmanager
def sockets_open(desk, browser):
    """Half are open pages, and half follow the log."""
    head = desk.agent.ok("GET", "/log")["head"]
    cookie = {"Cookie": f"desk_session={browser.cookies['desk_session']}"}
    key = {"Authorization": desk.agent.headers["Authorization"]}
    kinds = ("/ws/projects/default/", cookie), (f"/api/v1/log?after={head}&topic=request.*", key)
    options = {"origin": desk.url, "proxy": None, "open_timeout": 90, "ping_interval": None}
    with ExitStack() as stack:
        yield [
            stack.enter_context(
                connect(f"ws://127.0.0.1:{desk.port}{path}", additional_headers=headers, **options)
            )
            for path, headers in kinds * (SOCKETS // 2)
        ]


def hears_of(socket, request):
    return any(request["id"] in socket.recv(90) for _ in range(100))


@pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.services)]
)
def test_500_waits_and_200_sockets_starve_nothing_and_all_hear_the_decision(request, database):
    desk = request.getfixturevalue(database)
    asked = desk.agent.file()
    path = f"/requests/{asked['id']}?wait=60"
    with signed_in(desk) as browser, sockets_open(desk, browser) as sockets, ExitStack() as calls:
        waits = [calls.enter_context(started_call(desk, "GET", path)) for _ in range(WAITS)]

        desk.agent.ok("POST", "/feedback", event())
        desk.reviewer.decide(desk.agent.file("Meanwhile?"))
        assert browser.get("/").status_code == browser.get("/readyz").status_code == 200
        answered = select.poll()
        for wait in waits:
            answered.register(wait.sock, select.POLLIN)
        assert answered.poll(0) == []

        desk.reviewer.decide(asked)
        assert {reply_to(wait)[1]["state"] for wait in waits} == {"approved"}
        assert all(hears_of(socket, asked) for socket in sockets)
    assert "WARNING" not in desk.server.output
