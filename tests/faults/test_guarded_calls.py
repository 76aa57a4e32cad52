"""A guarded function in real processes, while they and the desk are killed."""

import signal

import pytest

from tests.support.desk import Desk
from tests.support.processes import PYTHON
from tests.support.waits import eventually


@pytest.fixture(scope="module")
def desk(template, tmp_path_factory):
    with Desk(template, tmp_path_factory.mktemp("guarded"), FEEDBACK_LEASE_SECONDS=2) as desk:
        yield desk.serve()
        desk.assert_log_verifies()


def start(desk, order, threads=1):
    caller = desk.spawn(PYTHON, "-m", "tests.agents.guarded_refunds", order, threads)
    eventually(lambda: caller.output.count("Waiting for a decision") == threads, timeout=90)
    return caller


def paid(desk, order):
    ledger = desk.folder / f"{order}.paid"
    return ledger.read_text().splitlines() if ledger.exists() else []


def delivery_in(desk, request, state):
    return eventually(lambda: (d := desk.agent.fetch(request)["delivery"])["state"] == state and d)


def test_twenty_callers_in_two_processes_wait_through_a_restart_and_run_it_once(desk):
    callers = [start(desk, "race", threads=10) for _ in range(2)]
    desk.server.kill()
    desk.serve()

    (request,) = desk.reviewer.pending("race")
    desk.reviewer.decide(request, "edit", value={"order": "race", "amount": "12.50"})

    assert [caller.wait() for caller in callers] == [0, 0]
    said = "".join(caller.output for caller in callers)
    assert (said.count("Paid 12.50"), said.count("AlreadyRun")) == (1, 19)
    assert paid(desk, "race") == ["Decimal('12.50')"]
    assert desk.agent.fetch(request)["delivery"]["result"] == "Paid 12.50"


def test_after_a_kill_in_the_tool_the_outcome_is_unknown_and_a_repeat_asks_again(desk):
    (desk.folder / "kill.hold").touch()
    start(desk, "kill").kill()
    request = desk.reviewer.decide(*desk.reviewer.pending("kill"))
    successor = desk.spawn(PYTHON, "-m", "tests.agents.guarded_refunds", "kill", 1)
    eventually(lambda: paid(desk, "kill"))

    successor.kill()

    eventually(lambda: desk.agent.fetch(request)["delivery"]["is_flagged"])
    repeat = start(desk, "kill")
    (again,) = desk.reviewer.pending("kill")
    assert request["url"] in again["warnings"][0]
    repeat.signal(signal.SIGINT)
    repeat.wait()
    assert desk.agent.fetch(again)["state"] == "cancelled"
    assert len(paid(desk, "kill")) == 1


def test_a_claimant_that_only_stood_still_says_what_happened(desk):
    (hold := desk.folder / "freeze.hold").touch()
    caller = start(desk, "freeze")
    request = desk.reviewer.decide(*desk.reviewer.pending("freeze"))
    eventually(lambda: paid(desk, "freeze"))

    caller.signal(signal.SIGSTOP)
    eventually(lambda: desk.agent.fetch(request)["delivery"]["is_flagged"])
    hold.unlink()
    caller.signal(signal.SIGCONT)

    delivery = delivery_in(desk, request, "delivered")
    assert (delivery["result"], delivery["is_flagged"]) == ("Paid 80", False)
