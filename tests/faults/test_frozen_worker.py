"""A worker that wakes after its lease has lapsed can change nothing."""

import signal

import pytest

from feedback.client import SyncFeedbackManager
from feedback.client.langgraph import supervise
from tests.agents.common import effects_in, on_thread
from tests.agents.crashing import effect
from tests.agents.shapes import build, open_saver
from tests.support.databases import postgres_database
from tests.support.desk import Desk
from tests.support.processes import free_port, redis_server
from tests.support.waits import eventually

pytestmark = pytest.mark.services


@pytest.fixture
def scaled(template_on, tmp_path):
    """PostgreSQL for the desk and the checkpointer, and Redis as the broker."""
    port = free_port()
    with (
        redis_server(port),
        postgres_database() as agent_database,
        Desk(
            template_on("postgresql"),
            tmp_path,
            SHAPE="two_in_a_node",
            AGENT_DATABASE_URL=agent_database,
            FEEDBACK_BROKER_URL=f"redis://127.0.0.1:{port}/0",
            FEEDBACK_LEASE_SECONDS=2,
        ) as desk,
    ):
        desk.serve().start("scheduler")
        yield desk


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_worker_frozen_after_attempted_does_not_answer_the_next_question(scaled, mode):
    desk, thread = scaled, "stop-attempted"
    graphs = [f"g=tests.agents.crashing:{mode}_graph"]
    with open_saver(postgres_url=desk.env["AGENT_DATABASE_URL"]) as saver:
        manager = SyncFeedbackManager(desk.url, desk.agent.secret)
        agent = supervise(build("two_in_a_node", saver, effect), name="g", manager=manager)
        frozen = desk.start("worker", graphs=graphs)
        agent.invoke({"notes": []}, on_thread(thread))
        (first,) = desk.agent.pending(thread)
        desk.reviewer.decide(first, "respond", value="first")
        eventually((desk.folder / f"{thread}.signalled").exists)

        desk.start("worker", graphs=graphs)
        assert desk.agent.delivery(first)["state"] == "delivered"
        (second,) = desk.agent.pending(thread)
        frozen.signal(signal.SIGCONT)
        frozen.wait_for_output("left to the next resumer")

        assert desk.agent.pending(thread) == [second]
        assert effects_in(desk.folder) == []
        desk.reviewer.decide(second, "respond", value="second")
        assert desk.agent.delivery(second)["run"] == "finished"
        assert effects_in(desk.folder, step="both")[0]["answers"] == ["first", "second"]
    desk.assert_log_verifies()
