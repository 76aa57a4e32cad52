"""Subscribers that keep losing their connection while several processes write to PostgreSQL."""

import json
import time
from contextlib import ExitStack, suppress

import pytest
from websockets.sync.client import connect

from feedback.client import SyncFeedbackManager
from tests.support.desk import Desk
from tests.support.door import Door
from tests.support.processes import PYTHON, free_port, redis_server
from tests.support.samples import event
from tests.support.waits import eventually

pytestmark = pytest.mark.services

WRITERS, EACH = 3, 80
WRITER = f"""
import sys, time, django
django.setup()
from feedback.client import FeedbackSubmission
from feedback.domain.actors import Actor
from feedback.log.actions import ensure_project
from feedback.records.actions import submit_feedback
actor = Actor.system(ensure_project("default").id)
for n in range({EACH}):
    body = {event()} | {{"payload": {{"name": f"{{sys.argv[1]}}-{{n}}"}}}}
    submit_feedback(FeedbackSubmission(**body), actor=actor)
    time.sleep(0.03)
"""


@pytest.fixture(scope="module")
def desk(template_on, tmp_path_factory):
    port = free_port()
    scaled = {"FEEDBACK_BROKER_URL": f"redis://127.0.0.1:{port}/0", "FEEDBACK_DATABASE_POOL": 4}
    with (
        redis_server(port),
        Desk(template_on("postgresql"), tmp_path_factory.mktemp("desk"), **scaled) as made,
    ):
        yield made.serve()


def listen(desk, after):
    url = f"ws://127.0.0.1:{desk.port}/api/v1/log?after={after}"
    headers = {"Authorization": f"Bearer {desk.auditor.secret}"}
    return connect(url, additional_headers=headers, proxy=None, max_queue=None)


def head(desk):
    return desk.auditor.ok("GET", "/log", params={"limit": 1})["head"]


def test_each_entry_comes_once_and_in_order_through_cuts_and_a_restart(desk):
    seen, heard = [], []

    def listen_briefly():
        with listen(desk, len(heard)) as socket, suppress(TimeoutError):
            for _ in range(25):
                heard.append(json.loads(socket.recv(0.2))["position"])

    with (
        Door(desk.port) as door,
        SyncFeedbackManager(door.open().url, desk.auditor.secret) as manager,
    ):
        subscription = manager.subscribe(seen.append)
        settings = {"DJANGO_SETTINGS_MODULE": "feedback.site.settings"}
        writers = [desk.spawn(PYTHON, "-c", WRITER, name, **settings) for name in range(WRITERS)]
        has_restarted = False
        while any(writer.running for writer in writers):
            door.cut()
            listen_briefly()
            if len(seen) > EACH // 2 and not has_restarted:
                desk.server.kill()
                has_restarted = desk.serve()
            time.sleep(0.1)
        assert [writer.wait() for writer in writers] == [0] * WRITERS
        last = head(desk)
        eventually(lambda: subscription.position == last)
        eventually(lambda: listen_briefly() or len(heard) >= last)

    assert has_restarted
    assert [entry.position for entry in seen] == heard == [*range(1, last + 1)]
    names = [entry.data["payload"]["name"] for entry in seen if entry.type == "feedback.received"]
    assert sorted(names) == sorted(f"{w}-{n}" for w in range(WRITERS) for n in range(EACH))


def test_idle_sockets_outnumber_the_pool_and_hold_none_of_it(desk):
    with ExitStack() as stack:
        after = head(desk)
        sockets = [stack.enter_context(listen(desk, after)) for _ in range(12)]

        made = desk.agent.ok("POST", "/feedback", event())

        assert {json.loads(each.recv(30))["about"] for each in sockets} == {made["feedback_id"]}
