"""The manual's example through real processes: the agent, the desk's Celery worker, a runner."""

import shutil

import pytest

from tests.provenance.samples import bodies
from tests.support.processes import PYTHON, ROOT
from tests.support.waits import eventually

GRAPH = "refunds=explained.py:agent"


@pytest.fixture
def desk(new_desk):
    made = new_desk()
    shutil.copy(ROOT / "docs/examples/explained.py", made.folder)
    return made


def pause(desk, order):
    ran = desk.run("explained.py", order, 80, cwd=desk.folder)
    assert ran.returncode == 0, ran.stderr
    return ran


def run_of(desk, run_id):
    return eventually(
        lambda: (r := desk.agent.get(f"/provenance/runs/{run_id}")).is_success and r.json()
    )


def approve_and_follow(desk, order):
    (request,) = desk.agent.pending(order)
    run_id = request["provenance"]["run_id"]
    assert bodies(run_of(desk, run_id), "decision")[0]["selected_action"] == "Refund in full"
    desk.reviewer.decide(request)
    resumed = run_of(desk, *eventually(lambda: run_of(desk, run_id)["continued_by"]))
    assert resumed["status"] == "completed"
    assert [tool["tool_name"] for tool in bodies(resumed, "tool")] == ["pay"]


def test_the_worker_records_the_run_that_it_resumes(desk):
    # With no key, so that nothing but the worker's own way to the database can work.
    desk.serve(GRAPH, cwd=desk.folder, FEEDBACK_API_KEY="")
    assert pause(desk, "A-1").stderr == ""
    approve_and_follow(desk, "A-1")
    assert "WARNING" not in desk.server.output


def test_a_runner_sends_what_an_agent_spooled_and_records_its_own(desk):
    assert "What was not sent is kept" in pause(desk, "A-2").stderr
    desk.serve()
    desk.spawn(PYTHON, "-m", "feedback.client.runner", "--graph", GRAPH, cwd=desk.folder)
    approve_and_follow(desk, "A-2")


def test_the_desk_imports_no_graph_library_to_store_or_show_provenance(desk):
    script = (
        "import sys, django; django.setup(); import feedback.site.asgi, feedback.site.urls; "
        "import feedback.provenance.api, reviews.console.requests, reviews.delivery.worker; "
        "print([name for name in sys.modules if name.startswith(('langgraph', 'langchain'))])"
    )
    ran = desk.run("-c", script, DJANGO_SETTINGS_MODULE="feedback.site.settings")
    assert ran.stdout == "[]\n", ran.stderr
