"""`python -m feedback.client.runner`, beside a real desk."""

import signal

import httpx
import pytest

from tests.agents.common import effects_in
from tests.support.operations import refusal
from tests.support.processes import PYTHON, free_port
from tests.support.waits import eventually

RUNNER = ("-m", "feedback.client.runner")
SLOW_AGENT = """
import pathlib, time
from tests.agents import refunds

record = refunds.record_effect

def record_slowly(**effect):
    folder = pathlib.Path(__file__).parent
    (folder / "started").touch()
    while not (folder / "may-end").exists():
        time.sleep(0.02)
    record(**effect)

refunds.record_effect = record_slowly
agent = refunds.agent
"""
TWO_GRAPHS = """
import contextlib, os
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from tests.agents.refunds import builder

@contextlib.asynccontextmanager
async def good():
    async with AsyncSqliteSaver.from_conn_string("async.db") as saver:
        yield builder.compile(saver)

def bad():
    return os.environ["NO_SUCH"]
"""


def health(port):
    response = httpx.get(f"http://127.0.0.1:{port}/healthz")
    return response.status_code, response.text.strip()


def test_it_waits_for_the_desk_delivers_and_drains_on_sigterm(new_desk):
    desk, port = new_desk(), free_port()
    (desk.folder / "slow.py").write_text(SLOW_AGENT)
    flags = (f"--graph=refunds={desk.folder}/slow.py:agent", "--health-port", port)
    runner = desk.spawn(PYTHON, *RUNNER, *flags).wait_for_output("is running")
    assert health(port)[0] == 503
    assert "cannot be reached" in health(port)[1]
    desk.serve()
    eventually(lambda: health(port) == (200, "ok"))
    desk.run("-m", "tests.agents.refunds", "a", 80)
    (request,) = desk.agent.pending("a")
    desk.reviewer.decide(request)
    eventually((desk.folder / "started").exists)
    assert desk.agent.fetch(request)["delivery"]["state"] == "running"

    runner.signal(signal.SIGTERM)
    eventually(lambda: health(port) == (503, "The runner is stopping."))
    (desk.folder / "may-end").touch()

    assert runner.wait() == 0
    assert desk.agent.fetch(request)["delivery"]["result"] == "Paid 80"
    assert effects_in(desk.folder) == [{"order": "a", "paid": 80}]


def test_a_run_past_the_timeout_needs_an_operator_and_can_store_nothing_more(new_desk):
    desk = new_desk(FEEDBACK_LEASE_SECONDS=2, FEEDBACK_RESUME_TIMEOUT=1).serve()
    (desk.folder / "slow.py").write_text(SLOW_AGENT)
    runner = desk.spawn(PYTHON, *RUNNER, f"--graph=refunds={desk.folder}/slow.py:agent")
    desk.run("-m", "tests.agents.refunds", "a", 80)
    (request,) = desk.agent.pending("a")
    desk.reviewer.decide(request)

    delivery = desk.agent.delivery(request)
    (desk.folder / "may-end").touch()
    runner.wait_for_output("left to the next resumer")

    assert delivery["state"] == "needs_operator"
    assert "longer than 1 seconds" in delivery["cause"]
    assert desk.agent.delivery(request) == delivery
    next_node = "from tests.agents.refunds import *; print(graph.get_state(on_thread('a')).next)"
    assert desk.run("-c", next_node).stdout == "('settle',)\n"


@pytest.mark.parametrize(
    ("spec", "variables", "advice"),
    [
        ("refunds=tests.agents.refunds:agent", {"FEEDBACK_API_KEY": "fdk_x"}, "wrong or revoked"),
        ("shop/refunds=tests.agents.refunds:agent", {}, "a runner's project is its key's"),
    ],
)
def test_a_mistake_ends_it_with_a_message(served, spec, variables, advice):
    result = served.run(*RUNNER, "--graph", spec, **variables)

    assert result.returncode == 1
    assert advice in result.stderr
    assert "Traceback" not in result.stderr


def test_the_desk_ends_on_a_bad_graph_even_with_another_one_open(new_desk):
    desk = new_desk()
    (desk.folder / "two.py").write_text(TWO_GRAPHS)
    flags = [f"--graph={name}=two:{name}" for name in ("good", "bad")]

    said = refusal(desk.command("serve", "--port", desk.port, *flags, cwd=desk.folder))

    assert f"({desk.folder}/two.py, line 12): KeyError: 'NO_SUCH'" in said
