"""Commands, each in a process of its own, as an operator runs them."""

import re
import shutil
import socket
import stat
from functools import partial

import httpx
import pytest
from django.core.management import get_commands

from feedback.site import cli
from tests.support.api import Api
from tests.support.operations import refusal
from tests.support.problems import problem
from tests.support.processes import ROOT
from tests.support.races import race
from tests.support.wire import reply_to, started_call
from tests.transfer.files import sheet


def empty_desk(new_desk):
    desk = new_desk(FEEDBACK_DATABASE_URL="")
    shutil.rmtree(desk.folder / "data")
    return desk


def test_a_key_is_made_and_revoked_beside_a_running_server(served):
    printed = served.command("createkey", "--name", "short-lived", "--scopes", "read").stdout
    assert re.fullmatch(r"fdk_[\w-]{43}\n", printed)
    with Api(served.url, printed.strip()) as api:
        assert api.get("/requests").status_code == 200
        problem(api.post("/requests", json={"title": "t", "prompt": 1}), 403)
        assert "Revoked short-lived" in served.command("revokekey", "short-lived").stdout
        problem(api.get("/requests"), 401)


def test_adduser_prints_a_token_and_nothing_else(served):
    printed = served.command("adduser", "Lee@Example.com", "--role", "reviewer", "--token").stdout
    assert re.fullmatch(r"fdp_[\w-]{43}\n", printed)
    with Api(served.url, printed.strip()) as api:
        assert api.decide(served.agent.file())["decisions"][0]["actor_name"] == "lee@example.com"


def test_verifylog_exits_with_1_and_names_the_row_that_was_forged(new_desk):
    desk = new_desk()
    forge = (
        "from feedback.access.models import Member;"
        "Member.objects.filter(role='auditor').update(role='admin')"
    )
    assert desk.command("shell", "--no-imports", "-c", forge).returncode == 0
    said = refusal(desk.command("verifylog"))
    assert re.search(r"default: member \S+ differs from the log in `role`", said)


def test_a_worker_without_a_broker_says_what_to_do(served):
    assert "FEEDBACK_BROKER_URL" in refusal(served.command("worker"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FEEDBACK_DATABASE_URL", "mysql://app:hunter2@127.0.0.1/desk"),
        ("FEEDBACK_DATABASE_URL", "sqlite://"),
        ("FEEDBACK_LOG_LEVEL", "loud"),
        ("FEEDBACK_RATE_LIMIT", "0.5"),
        ("FEEDBACK_MAX_IDENTIFIER_LENGTH", "5000"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(served, name, value):
    said = refusal(served.command("verifylog", **{name: value}))
    assert name in said
    assert "hunter2" not in said


def test_a_second_server_on_one_folder_is_sent_to_the_first(served):
    assert served.url in refusal(served.command("serve", "--port", "0"))


def test_a_port_that_is_taken_is_named(new_desk):
    desk = new_desk()
    with socket.create_server(("127.0.0.1", desk.port)):
        assert f"Port {desk.port} is taken" in refusal(desk.command("serve", "--port", desk.port))


def test_first_commands_can_race_on_an_empty_folder(new_desk):
    desk = empty_desk(new_desk)
    results = race(partial(desk.command, "createkey", "--name", f"k{n}") for n in range(3))
    assert [result.stderr for result in results] == [""] * 3
    assert desk.command("verifylog").stdout.startswith("default: 4 entries verified")


def test_an_import_can_be_the_first_command(new_desk):
    desk = empty_desk(new_desk)
    (file := desk.folder / "scores.csv").write_text(sheet("score", "1"))
    assert "1 added" in desk.command("importfeedback", str(file)).stdout


def test_a_first_start_is_safe_by_default_and_stops_cleanly(new_desk):
    desk = empty_desk(new_desk).serve()
    desk.server.wait_for_output(f"{desk.url}/welcome/")

    data = desk.folder / "data"
    modes = [
        stat.S_IMODE((data / name).stat().st_mode) for name in ("", "secret_key", "desk.sqlite3")
    ]
    assert modes == [0o700, 0o600, 0o600]
    assert len((data / "secret_key").read_text()) >= 50
    assert f"running at http://127.0.0.1:{desk.port}" in desk.server.output
    assert "DEBUG" not in httpx.get(f"{desk.url}/no-such-page").text
    assert [httpx.get(f"{desk.url}/{probe}").text for probe in ("healthz", "readyz")] == [
        "ok\n"
    ] * 2
    assert desk.server.stop() == 0


def test_sigterm_answers_those_who_are_waiting(new_desk):
    desk = new_desk().serve()
    request = desk.agent.file()
    with started_call(desk, "GET", f"/requests/{request['id']}?wait=60") as wait:
        desk.agent.fetch(request)
        assert desk.server.stop() == 0
        assert reply_to(wait) == (200, request)
    assert desk.server.output == f"Feedback Desk is running at {desk.url}\n"


def test_each_of_our_commands_is_in_the_usage_and_the_manual():
    parts = ("feedback", "reviews", "notifications")
    ours = {name for name, app in get_commands().items() if app.startswith(parts)}
    for text, pattern in (
        (cli._usage(), r"^  (\w+)  "),
        ((ROOT / "docs/reference/commands.md").read_text(), r"^\| `([a-z]+)"),
    ):
        assert set(re.findall(pattern, text, re.MULTILINE)) >= ours | {"doctor", "migrate"}
