"""Several of each process, on PostgreSQL and a real broker."""

import json
import os
import signal
import subprocess
import uuid
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.sync.client import connect

from tests.agents.common import effects_in
from tests.notifications.sends import subscribe
from tests.support.api import Api
from tests.support.desk import Desk
from tests.support.operations import REFUNDS, Relay, output_of, paused, sign_in
from tests.support.processes import free_port, redis_server
from tests.support.races import race
from tests.support.receivers import MailServer, Receiver, text_of
from tests.support.waits import eventually

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def on_postgres(template_on):
    return template_on("postgresql")


@pytest.fixture
def stack():
    with ExitStack() as made:
        yield made


def gauge(desk, name):
    text = httpx.get(f"{desk.url}/metrics", headers=desk.auditor.headers).text
    return [float(line.split()[-1]) for line in text.splitlines() if line.startswith(name)]


def test_two_of_each_process_do_everything_once(on_postgres, tmp_path, stack):
    smtp, receiver = MailServer().start(), Receiver().start()
    stack.callback(smtp.stop), stack.callback(receiver.stop)
    redis_port, other_port = free_port(), free_port()
    stack.enter_context(redis_server(redis_port))
    settings = {
        "FEEDBACK_BROKER_URL": f"redis://127.0.0.1:{redis_port}/0",
        "FEEDBACK_SECRET_KEY": "the same for every process, on any machine",
        "FEEDBACK_PUBLIC_URL": "http://127.0.0.1",
        "FEEDBACK_EMAIL_URL": smtp.url,
        "FEEDBACK_PRIVATE_HOSTS": "127.0.0.1",
    }
    desk = stack.enter_context(Desk(on_postgres, tmp_path, **settings))
    commands = [("serve", "--port", desk.port), ("serve", "--port", other_port)]
    commands += [("worker", f"--graph={REFUNDS}"), ("scheduler",)] * 2
    processes = race(
        partial(desk.start, *command, FEEDBACK_DATA_DIR=tmp_path / f"machine-{number}")
        for number, command in enumerate(commands)
    )
    other = f"http://127.0.0.1:{other_port}"
    assert gauge(desk, ("feedback_desk_workers", "feedback_desk_schedulers")) == [2, 2]
    subscribe(desk.admin, receiver, "request.decided", "request.expired")
    for person in (desk.admin, desk.second):
        person.ok("PUT", "/email-preference", {"frequency": "never"})

    cookie = {"Cookie": f"desk_session={sign_in(desk.url)['desk_session']}"}
    address = f"ws://127.0.0.1:{other_port}/ws/projects/default/"
    with connect(address, origin=other, additional_headers=cookie, proxy=None) as page:
        request = paused(desk, "a")
        assert request["id"] in json.loads(page.recv(timeout=30))["changed"]
    eventually(lambda: smtp.mails)

    deciders = [desk.reviewer, stack.enter_context(Api(other, desk.second.secret))]
    replies = race(partial(each.try_to_decide, request) for each in deciders)
    assert sorted(reply.status_code for reply in replies) == [200, 409]
    assert desk.agent.delivery(request)["result"] == "Paid 80"
    expiring = [desk.agent.file(expires_in=0.5) for _ in range(10)]
    assert {desk.agent.fetch(each, wait=30)["state"] for each in expiring} == {"expired"}
    receiver.wait_for(11)
    eventually(lambda: not any(gauge(desk, "feedback_desk_outbox_rows")))
    expiries = desk.auditor.ok("GET", "/log", params={"topic": "request.expired"})["items"]

    for process in processes:
        process.signal(signal.SIGTERM)
    assert [process.wait() for process in processes] == [0] * 6
    assert [len(process.output.splitlines()) for process in processes] == [1] * 6
    assert effects_in(tmp_path) == [{"order": "a", "paid": 80}]
    assert sorted(e["about"] for e in expiries) == sorted(r["feedback_id"] for r in expiring)
    told_of = [call.json["url"] for call in receiver.calls]
    assert sorted(told_of) == sorted(each["url"] for each in (request, *expiring))
    assert sum(request["url"] in text_of(mail) for mail in smtp.mails) == 1
    assert len({mail["Message-ID"] for mail in smtp.mails}) == len(smtp.mails)
    desk.assert_log_verifies()


def test_readiness_tells_of_a_broker_or_database_that_hangs(on_postgres, tmp_path, stack):
    port = free_port()
    redis = stack.enter_context(redis_server(port))
    desk = stack.enter_context(Desk(on_postgres, tmp_path))
    url = urlsplit(desk.env["FEEDBACK_DATABASE_URL"])
    database = stack.enter_context(Relay(url.hostname, url.port or 5432))
    relayed = url._replace(netloc=f"{url.netloc.rpartition('@')[0]}@127.0.0.1:{database.port}")
    desk.serve(
        FEEDBACK_DATABASE_URL=relayed.geturl(), FEEDBACK_BROKER_URL=f"redis://127.0.0.1:{port}/0"
    )

    def probe(name="readyz"):
        """As an orchestrator asks: by the machine's own address, and with little patience."""
        reply = httpx.get(f"{desk.url}/{name}", headers={"Host": "pod-7"}, timeout=8)
        assert reply.status_code == (200 if reply.text == "ok\n" else 503)
        return reply.text

    eventually(lambda: probe() == "ok\n")
    redis.signal(signal.SIGSTOP)
    eventually(lambda: probe().startswith("the broker"))
    redis.signal(signal.SIGCONT)
    database.flowing.clear()
    eventually(lambda: probe().startswith("the database does not answer"))
    assert probe("healthz") == "ok\n"
    database.flowing.set()
    eventually(lambda: probe() == "ok\n")


@pytest.fixture
def rabbitmq():
    """A virtual host of its own, on this machine's RabbitMQ."""
    host = f"desk-{uuid.uuid4().hex}"
    control = [*([] if os.geteuid() == 0 else ["sudo", "-n"]), "rabbitmqctl", "--quiet"]
    subprocess.run([*control, "add_vhost", host], check=True)
    try:
        subprocess.run([*control, "set_permissions", "-p", host, "guest", *[".*"] * 3], check=True)
        yield f"amqp://guest:guest@127.0.0.1:5672/{host}"
    finally:
        subprocess.run([*control, "delete_vhost", host], check=True)


def test_rabbitmq_carries_a_resume_and_a_deadline(on_postgres, rabbitmq, tmp_path):
    with Desk(on_postgres, tmp_path, FEEDBACK_BROKER_URL=rabbitmq) as desk:
        commands = [
            ("serve", "--port", desk.port),
            ("worker", f"--graph={REFUNDS}"),
            ("scheduler",),
        ]
        processes = race(partial(desk.start, *command) for command in commands)
        request = desk.reviewer.decide(paused(desk, "a"))

        assert desk.agent.delivery(request)["result"] == "Paid 80"
        assert desk.agent.fetch(desk.agent.file(expires_in=0.1), wait=30)["state"] == "expired"
        assert httpx.get(f"{desk.url}/readyz").text == "ok\n"
        assert "Set FEEDBACK_REDIS_URL" in output_of(desk.command("doctor"))
        assert [process.stop() for process in processes] == [0] * 3
        assert [len(process.output.splitlines()) for process in processes] == [1] * 3
