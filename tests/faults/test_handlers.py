"""A handler across a worker's SIGKILL, embedded and with a broker."""

import pytest

from tests.routing.support import fetch, handlings, route, submit
from tests.routing.troubled import tries_of
from tests.support.processes import free_port, redis_server
from tests.support.waits import eventually

HANDLERS = "flaky=tests.routing.troubled.Flaky,broken=tests.routing.troubled.Broken"


@pytest.mark.parametrize("has_broker", [False, True], ids=["embedded", "scaled"])
def test_a_handler_that_fails_twice_is_run_to_success_across_a_kill(new_desk, has_broker):
    desk = new_desk(FEEDBACK_HANDLERS=HANDLERS, FEEDBACK_LEASE_SECONDS=2)
    if has_broker:
        port = free_port()
        desk.enter_context(redis_server(port))
        desk.env["FEEDBACK_BROKER_URL"] = f"redis://127.0.0.1:{port}/0"
        desk.serve().start("scheduler")

    def start_worker():
        return desk.start("worker") if has_broker else desk.serve().server

    worker = start_worker()
    route(desk, "broken", "flaky")
    feedback_id = submit(desk)
    eventually(lambda: len(tries_of(desk.folder, "flaky")) == 3)
    worker.kill()
    start_worker()

    eventually(lambda: fetch(desk, feedback_id)["status"] == "handled")
    broken, flaky = map(handlings(desk, feedback_id).get, ("broken", "flaky"))
    assert (flaky["detail"], tries_of(desk.folder, "flaky")) == ("At last.", [flaky["id"]] * 4)
    (shown,) = desk.admin.ok("GET", "/sends/failed")["items"]
    assert (shown["id"], shown["last_error"]) == (broken["id"], "RuntimeError: It never works.")
    desk.assert_log_verifies()
