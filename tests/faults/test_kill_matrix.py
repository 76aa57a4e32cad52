"""SIGKILL before and after each checkpoint write, side effect and delivery update.

The whole embedded desk dies, Celery worker and all, and is started again. Each thread must end as
the one that never crashed did. KILL_MATRIX=all tries every point; otherwise a seeded sample.
"""

import json
import os
import random
from collections import Counter

import httpx
import pytest

from feedback.client import SyncFeedbackManager
from feedback.client.langgraph import supervise
from tests.agents.common import effects_in, on_thread
from tests.agents.crashing import effect
from tests.agents.shapes import SHAPES, build, open_saver
from tests.support.waits import eventually

pytestmark = pytest.mark.timeout(1800)

SAMPLE = 2


def _is_under_way(delivery, requests):
    """A list is not one snapshot, so it may lack a request that a delivery in it has led to."""
    return delivery is not None and (
        delivery["state"] in {"waiting", "running"}
        or not {*delivery["next_requests"]} <= {request["id"] for request in requests}
    )


class Match:
    """Plays threads to their end against a desk that keeps dying."""

    def __init__(self, desk, agent, spec):
        self.desk, self.agent, self.spec = desk, agent, spec
        desk.serve(spec)

    def play(self, thread_id):
        self.agent.invoke({"notes": []}, on_thread(thread_id), context={"run": 1})
        if self.desk.env["SHAPE"] == "held_message":
            self.agent.invoke({"messages": "Any news?"}, on_thread(thread_id), context={"run": 2})
        requests = eventually(lambda: self._step(thread_id), timeout=120, what=thread_id)
        state = self.agent.get_state(on_thread(thread_id))
        effects = effects_in(self.desk.folder, thread=thread_id)
        return {
            "state": (state.values, state.next),
            "requests": [(r["state"], r["answer"], r["delivery"]["state"]) for r in requests],
            "effects": Counter(json.dumps([e["step"], e["answers"]]) for e in effects),
        }

    def _step(self, thread_id):
        """Answer the next question if it is time to. Returns the requests once all is over."""
        if not self.desk.server.running:
            self.desk.serve(self.spec)
        try:
            requests = self.desk.agent.requests(thread_id=thread_id)
            if any(_is_under_way(request["delivery"], requests) for request in requests):
                return None
            for index, request in enumerate(requests):
                if request["state"] == "pending":
                    self.desk.reviewer.decide(request, "respond", value=f"answer {index}")
                    return None
        except httpx.TransportError:
            return None
        return requests

    def points_of(self, thread_id):
        lines = (self.desk.folder / "points.jsonl").read_text().splitlines()
        return [point for thread, point in map(json.loads, lines) if thread == thread_id]

    def died_at(self, thread_id):
        """The last point comes after the delivery is finished, so the death may trail the play."""
        marker = self.desk.folder / f"{thread_id}.signalled"
        eventually(marker.exists, what=f"the kill of {thread_id}")
        eventually(lambda: self._step(thread_id))
        return marker.read_text()


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_crash_ends_in_the_crash_free_state(
    new_desk, agent_database, record_property, shape, mode
):
    desk = new_desk(SHAPE=shape, FEEDBACK_LEASE_SECONDS=2, AGENT_DATABASE_URL=agent_database)
    with open_saver(desk.folder, agent_database) as saver:
        manager = SyncFeedbackManager(desk.url, desk.agent.secret)
        agent = supervise(build(shape, saver, effect), name="g", manager=manager)
        match = Match(desk, agent, f"g=tests.agents.crashing:{mode}_graph")
        expected = match.play("crash-free")
        assert expected["requests"] == [
            ("answered", f"answer {index}", "delivered") for index in range(SHAPES[shape])
        ]
        assert expected["state"][0]["notes"][0][-1] == 1, "it has lost its context"
        assert set(expected["effects"].values()) == {1}
        eventually(lambda: match.points_of("crash-free").count("after finish") == SHAPES[shape])
        numbers = range(1, len(match.points_of("crash-free")) + 1)
        if os.environ.get("KILL_MATRIX") != "all":
            numbers = random.Random(f"{shape} {mode}").sample(numbers, SAMPLE)

        for number in numbers:
            ended = match.play(f"kill-{number}")

            where = f"killed {match.died_at(f'kill-{number}')}, at point {number}"
            assert (ended["state"], ended["requests"]) == (
                expected["state"],
                expected["requests"],
            ), where
            # A node that is killed before its writes are stored runs again, with the same answers.
            assert ended["effects"].keys() == expected["effects"].keys(), where
            assert sum(ended["effects"].values()) <= len(expected["effects"]) + 1, where
    desk.assert_log_verifies()
    record_property("kills", len(numbers))
