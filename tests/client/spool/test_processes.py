"""Real processes that share a spool, and die."""

import subprocess
import uuid

import pytest

from tests.client.spool.lines import files
from tests.support.door import Door
from tests.support.processes import PYTHON, ROOT, clean_environment
from tests.support.waits import eventually

WAITS_BEFORE_IT_ASKS = """
import os, signal, sys, time
from tests.agents import refunds
from tests.agents.common import agent_dir
from feedback.client.resuming.backlog import ThreadBacklog
ThreadBacklog.release = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
ask = refunds.ask_approval
def later(*args, **options):
    print("Running", flush=True)
    while not (agent_dir() / "go").exists():
        time.sleep(0.05)
    return ask(*args, **options)
refunds.ask_approval = later
refunds.agent.invoke({"order": sys.argv[1], "amount": 80}, refunds.on_thread(sys.argv[1]))
"""


@pytest.mark.processes
def test_a_kill_at_any_step_loses_nothing(spool_dir):
    env = clean_environment(FEEDBACK_SPOOL_DIR=spool_dir)
    command = [PYTHON, "-m", "tests.client.spool.kills"]

    ends = subprocess.check_output(command, env=env, cwd=ROOT, text=True).splitlines()

    assert len(ends) > 25
    assert set(ends) == {"['a', 'b'] ['bad'] []"}


def test_a_running_threads_note_outlasts_a_neighbour_and_its_own_death(served, spool_dir, tmp_path):
    order = uuid.uuid4().hex
    with Door(served.port) as door:
        shared = {"FEEDBACK_URL": door.url, "FEEDBACK_SPOOL_DIR": spool_dir, "AGENT_DIR": tmp_path}
        agent = served.spawn(PYTHON, "-c", WAITS_BEFORE_IT_ASKS, order, **shared)
        agent.wait_for_output("Running")
        door.open()
        runner = ["-m", "feedback.client.runner", "--graph=refunds=tests.agents.refunds:agent"]
        with served.spawn(PYTHON, *runner, **shared).wait_for_output("is running"):
            served.run("-m", "tests.agents.refunds", f"{order}-neighbour", 5, **shared)
            assert len(files(spool_dir)) == 1

            (tmp_path / "go").touch()

            served.agent.pending(order)
            eventually(lambda: not files(spool_dir))
