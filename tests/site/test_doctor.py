"""`doctor`, on a desk that is well and on desks with many faults at once."""

import re
import shutil
from collections import namedtuple
from functools import partial

import pytest

from feedback.domain.findings import Severity
from feedback.site.diagnosis import address, secret
from feedback.site.doctor import host
from notifications import diagnosis
from tests.notifications.sends import subscribe
from tests.notifications.slack.stand_in import BOT_TOKEN, StandIn
from tests.support.operations import REFUNDS, contents_of, output_of
from tests.support.processes import ROOT, free_port
from tests.support.races import race
from tests.support.receivers import MailServer, Receiver


def faults_in(result):
    """By subject. Each comes with its cure."""
    assert (result.returncode, result.stderr) == (1, ""), result.stdout
    found = re.findall(r"^FAULT +(\S+(?: folder)?) +(.+\n +Mend: .+)", result.stdout, re.MULTILINE)
    assert len(found) == result.stdout.count("FAULT")
    return {subject: " ".join(said for s, said in found if s == subject) for subject, _ in found}


def verdicts(findings):
    return [finding.verdict for finding in findings]


def test_a_desk_that_is_well_has_no_fault_and_one_that_is_broken_names_each(new_desk, tmp_path):
    desk = new_desk().serve()
    (tmp_path / "reviews.py").write_text("")
    client = tmp_path / "packages/feedback_desk_client-0.1.0.dist-info"
    client.mkdir(parents=True)
    (client / "METADATA").write_text("Name: feedback-desk-client\nVersion: 0.1.0\n")
    before, closed = contents_of(tmp_path), f"127.0.0.1:{free_port()}"
    broken = {
        "PYTHONPATH": client.parent,
        "FEEDBACK_DATA_DIR": tmp_path / "data",
        "FEEDBACK_MAX_NESTING": "deep",
        "FEEDBACK_LOG_FORMAT": "xml",
        "FEEDBACK_DATABASE_URL": f"postgresql://desk:hunter2@{closed}/desk",
        "FEEDBACK_BROKER_URL": f"redis://:hunter2@{closed}/0",
        "FEEDBACK_EMAIL_URL": f"smtp://desk:hunter2@{closed}",
        "FEEDBACK_ROUTER": "no.such.Router",
    }

    well, ill = race(
        [
            partial(desk.command, "doctor"),
            partial(desk.command, "doctor", "--graph=g=gone.py:agent", cwd=tmp_path, **broken),
        ]
    )

    assert "Workers: 1. Schedulers: 1." in output_of(well)
    faults = faults_in(ill)
    assert faults.keys() == {
        *("Packages", "Modules", "Settings", "Extensions", "Broker", "Redis", "Email"),
        *("Database", "Graph"),
    }
    assert re.search("MAX_NESTING.*LOG_FORMAT", faults["Settings"], re.DOTALL)
    assert "skipped  Triggers" in ill.stdout
    assert "reviews.py" in faults["Modules"]
    assert "hunter2" not in ill.stdout
    assert (contents_of(tmp_path), (tmp_path / "data").exists()) == (before, False)


DROP_A_TRIGGER = """
from django.db import connection
on = " ON log_entry" if connection.vendor == "postgresql" else ""
connection.cursor().execute("DROP TRIGGER log_entry_no_delete" + on)
"""


@pytest.mark.faults
def test_it_finds_what_is_wrong_in_the_data_and_changes_none(new_desk):
    desk = new_desk(FEEDBACK_PRIVATE_HOSTS="127.0.0.1").serve()
    subscribe(desk.admin, Receiver(), "request.expired")
    server = {"url": f"http://127.0.0.1:{free_port()}", "key": "a-key-of-the-server"}
    desk.admin.ok("PUT", "/servers/prod", server)
    thread = {"graph": "orphan", "thread_id": "t"}
    thread["token"] = desk.agent.ok("POST", "/threads/lease", thread)["token"]
    pause = {"title": "Go?", "prompt": 1, "interrupt_id": "i", "fingerprint": "f"}
    report = desk.agent.ok("POST", "/threads/report", thread | {"pauses": [pause]})
    desk.reviewer.decide(report["requests"][0])
    assert desk.server.stop() == 0
    output_of(desk.command("shell", "--no-imports", "-c", DROP_A_TRIGGER))
    before = contents_of(desk.folder / "data")

    result = desk.command("doctor", f"--graph={REFUNDS}", FEEDBACK_SECRET_KEY="another" * 9)

    faults = faults_in(result)
    assert faults.keys() == {"Triggers", "Answers", "Servers", "Webhooks", "Signing"}
    assert "log_entry_no_delete" in faults["Triggers"]
    assert "--graph 'orphan=" in faults["Answers"]
    for subject in ("Servers", "Webhooks", "Signing"):
        assert re.search("SECRET_KEY_FALLBACKS.*`feedback-desk reseal`", faults[subject]), subject
    assert "refunds loads" in result.stdout
    assert "The desk is not running" in result.stdout
    assert contents_of(desk.folder / "data") == before


def test_a_short_secret_key_is_to_be_replaced_with_reseal(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDBACK_SECRET_KEY", "short")
    (finding,) = secret(tmp_path)
    assert re.search("SECRET_KEY_FALLBACKS.*`feedback-desk reseal`", finding.cure)


def test_a_secret_that_all_can_read_is_a_fault(tmp_path):
    (tmp_path / "secret_key").touch(mode=0o644)
    assert verdicts(host.permissions(tmp_path)) == [Severity.OK]
    tmp_path.chmod(0o755)
    assert verdicts(host.permissions(tmp_path)) == [Severity.FAULT]
    assert verdicts(host.permissions(tmp_path / "secret_key/data")) == [Severity.FAULT]


@pytest.mark.parametrize(("megabytes", "verdict"), [(50, "FAULT"), (500, "warning"), (5000, "ok")])
def test_a_disk_is_warned_of_before_it_is_full(tmp_path, monkeypatch, megabytes, verdict):
    usage = namedtuple("Usage", "free")(megabytes * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert verdicts(host.disk_space(tmp_path / "not/yet")) == [verdict]


def test_a_folder_shadows_a_module_only_if_it_holds_code(tmp_path):
    graphs = [f"g={tmp_path}/app.py:agent", f"h={ROOT}/app.py:agent"]
    (tmp_path / "feedback").mkdir()

    def is_named():
        return any(str(tmp_path) in finding.detail for finding in host.shadows(graphs))

    assert not is_named()
    (tmp_path / "feedback/forms.py").touch()
    assert is_named()


@pytest.mark.parametrize(
    ("url", "verdict"),
    [("http://desk.example", "warning"), ("https://desk.example", "ok"), ("http://[::1]", "ok")],
)
def test_plain_http_is_only_for_loopback(settings, url, verdict):
    settings.PUBLIC_URL = url
    assert verdicts(address()) == [verdict]


def test_the_mail_server_and_slack_are_asked_and_sent_nothing(project, settings):
    smtp = MailServer().start()
    options = {"host": "127.0.0.1", "port": smtp.port}
    backend = "django.core.mail.backends.smtp.EmailBackend"
    settings.MAILERS = {"default": {"BACKEND": backend, "OPTIONS": options}}
    found = verdicts(diagnosis.email())
    smtp.stop()
    assert (found, smtp.mails) == ([Severity.OK], [])

    settings.SLACK_SIGNING_SECRET = "s"
    assert verdicts(diagnosis.slack()) == [Severity.WARNING]
    with StandIn() as slack:
        settings.SLACK_API_URL = slack.settings()["FEEDBACK_SLACK_API_URL"]
        settings.SLACK_BOT_TOKEN = BOT_TOKEN
        assert next(diagnosis.slack()).verdict == Severity.OK
        settings.SLACK_BOT_TOKEN = "xoxb-revoked"
        assert "invalid_auth" in next(diagnosis.slack()).detail
