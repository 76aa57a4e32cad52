"""A restore revives nothing that the desk it replaces had revoked, erased or closed."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from standardwebhooks import Webhook

from feedback.client.evidence import check_evidence
from feedback.client.signatures import read_keys
from tests.agents.common import effects_in
from tests.notifications.working import subscribe
from tests.provenance.samples import SampleRun
from tests.release.storing import STORED, restored
from tests.support.api import Api
from tests.support.databases import postgres_database
from tests.support.desk import Desk, Template
from tests.support.operating import (
    REFUNDS,
    contents_of,
    evidence_from,
    heads_in,
    output_of,
    paused,
    refusal,
    sign_in,
)
from tests.support.receivers import Receiver
from tests.support.samples import event
from tests.support.waiting import eventually

pytestmark = [pytest.mark.processes, pytest.mark.timeout(600)]

PRIVATE = "Kim owes 4,096 euros"
SMALL = {"conditions": [{"path": "args.amount", "operator": "lt", "value": 5}]}


def change(desk, stage):
    return json.loads(output_of(desk.run("-m", "tests.site.changing_access", stage)))


def share_a_thread(agent, story):
    """Ann and Bo are asked about by one run, and a failure on its thread names nobody."""
    run, thread = SampleRun("shared"), {"thread_id": "shared"}
    story.decisions = {"ann": run.record("decision", selected_action=PRIVATE)}
    story.decisions["bo"] = run.record("decision", selected_action="Pay Bo")
    story.shared_run = run.store(agent, *story.decisions.values())
    for subject, decision in story.decisions.items():
        cited = {"run_id": run.id, "decision_id": decision["body"]["id"]}
        files = [{"name": "note", "text": PRIVATE if subject == "ann" else subject}]
        agent.file(
            subject_id=subject, execution_context=thread, provenance=cited, attachments=files
        )
    failure = event(payload={"said": PRIVATE}, execution_context=thread)
    story.failure = failure | {"occurred_at": datetime.now(UTC).isoformat()}
    agent.ok("POST", "/feedback", story.failure)
    place = {"graph": "g", "thread_id": "only-linked"}
    token = agent.ok("POST", "/threads/lease", place)["token"]
    seen = {"token": token, "pauses": [], "subject_id": PRIVATE}
    agent.ok("POST", "/threads/report", place | seen)


def live_until_the_backup(desk, story):
    story.secrets, admin = change(desk, "before"), desk.serve().admin
    story.sessions = {name: sign_in(desk.url, name) for name in ("auditor", "reviewer")}
    story.orders = {name: paused(desk, name) for name in ("paid", "owed", "undelivered")}
    desk.reviewer.decide(story.orders["owed"])
    story.requests = {name: desk.agent.file() for name in ("rejected", "open")}
    story.requests["erased"] = desk.agent.file(PRIVATE)
    story.event = desk.agent.ok("POST", "/feedback", event(payload={"said": PRIVATE}))
    story.run = SampleRun(thread_id="chat")
    story.run.store(desk.agent)
    share_a_thread(desk.agent, story)
    lease = {"graph": "g", "thread_id": "chat", "carried": {"said": PRIVATE}}
    token = desk.agent.ok("POST", "/threads/lease", lease)["token"]
    report = {"graph": "g", "thread_id": "chat", "token": token, "pauses": []}
    desk.agent.ok("POST", "/threads/report", report)
    for name in ("kept", "removed", "moved"):
        subscribe(admin, story.receiver, "request.filed", name=name)
        admin.ok("PUT", f"/sources/{name}", {})
        admin.ok("PUT", f"/servers/{name}", {"url": story.receiver.url})
        admin.ok("PUT", f"/auto-rules/{name}", SMALL | {"decision": "approve"})
    admin.ok("PUT", "/queues/payments", {})
    admin.ok("PUT", "/queues/pair", {"approvals_required": 2})
    with Api(desk.url, story.secrets["returned"]) as returned:
        story.requests["half"] = returned.decide(desk.agent.file(queue="pair"))
    desk.server.stop()


def live_on(desk, story):
    admin = desk.serve(REFUNDS).admin
    desk.reviewer.decide(story.orders["paid"])
    for name in ("paid", "owed"):
        assert desk.agent.delivery(story.orders[name])["state"] == "delivered"
    desk.server.stop()
    desk.serve().reviewer.decide(story.orders["undelivered"])
    desk.reviewer.decide(story.requests["rejected"], "reject")
    for erasure in (
        {"feedback_id": story.requests["erased"]["feedback_id"]},
        {"feedback_id": story.event["feedback_id"]},
        {"thread_id": "chat"},
        {"subject_id": "ann"},
        {"subject_id": PRIVATE},
        {"person": "forgotten@example.com"},
    ):
        admin.ok("POST", "/erasures", erasure)
    story.erased_by = datetime.now(UTC).isoformat()
    for kind in ("webhooks", "sources", "servers", "auto-rules"):
        admin.ok("DELETE", f"/{kind}/removed")
    story.hook_secret = admin.ok("POST", "/webhooks/kept/rotate", {"overlap": 0})["secret"]
    story.source_secret = admin.ok("POST", "/sources/kept/rotate", {"overlap": 0})["secret"]
    story.elsewhere = f"http://127.0.0.1:{story.other.port}"
    moved = {"url": story.elsewhere, "topics": ["request.filed"], "is_enabled": False}
    admin.ok("PUT", "/webhooks/moved", moved)
    admin.ok("PUT", "/servers/moved", {"url": story.elsewhere})
    admin.ok("PUT", "/auto-rules/moved", SMALL | {"decision": "approve", "shadow": True})
    admin.ok("PUT", "/queues/payments", {"approvals_required": 2})
    story.by_a_leaked_key = evidence_from(desk.url)
    output_of(desk.command("signingkeys", "--revoke", read_keys(desk.url)["keys"][0]["kid"]))
    story.keys = read_keys(desk.url)
    story.secrets |= change(desk, "after")
    desk.server.stop()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def story(request, template_on, tmp_path_factory):
    """A desk that was backed up, went on, and is now restored and serving."""
    folder, is_sqlite = tmp_path_factory.mktemp("restoring"), request.param == "sqlite"
    with ExitStack() as stack:
        template = template_on(request.param)
        desk = stack.enter_context(Desk(template, folder, FEEDBACK_PRIVATE_HOSTS="127.0.0.1"))
        made = SimpleNamespace(desk=desk, receiver=Receiver().start(), other=Receiver().start())
        stack.callback(made.receiver.stop), stack.callback(made.other.stop)
        live_until_the_backup(desk, made)
        made.heads = heads_in(output_of(desk.command("verifylog")))
        if is_sqlite:
            output_of(desk.command("backup", folder / "backup"))
            live_on(desk, made)
            made.said = output_of(desk.command("restore", folder / "backup", "--replace"))
            (made.old,) = (folder / "data").glob("replaced-*")
        else:
            made.old = desk.env["FEEDBACK_DATABASE_URL"]
            copy = stack.enter_context(postgres_database(like=made.old))
            live_on(desk, made)
            desk.env["FEEDBACK_DATABASE_URL"] = copy
            made.said = output_of(desk.command("reapply", made.old))
        made.said_again = output_of(desk.command("reapply", made.old))
        desk.serve(REFUNDS)
        yield made
        desk.server.stop()


def status(story, name, path="/requests"):
    with Api(story.desk.url, story.secrets[name]) as api:
        return api.get(path).status_code


def test_only_the_secrets_that_still_worked_work(story):
    working = {name for name in story.secrets if name != "link" and status(story, name) == 200}
    assert working == {
        *("rotated anew", "overlapping", "overlapping anew"),
        *("demoted", "promoted", "invited", "bound"),
    }
    assert story.desk.stranger.get("/requests").status_code == 401


def test_the_latest_key_signs_and_a_revoked_one_stays_revoked(story):
    assert read_keys(story.desk.url) == story.keys
    assert check_evidence(evidence_from(story.desk.url), story.keys).faults == []
    assert "has revoked" in check_evidence(story.by_a_leaked_key, story.keys).faults[0]


def test_a_withdrawn_grant_stays_withdrawn_and_a_newer_one_is_named(story):
    assert change(story.desk, "state")["grants"] == [["faq"], ["read", "resume", "write"]]
    assert status(story, "rotated anew", f"/requests/{story.requests['open']['id']}") in {403, 404}
    assert "Grant the graph 'sales' to the key 'rotated' again" in story.said


def test_a_demotion_is_repeated_and_a_promotion_is_not(story):
    assert [status(story, name, "/webhooks") for name in ("demoted", "promoted")] == [403, 403]


def test_old_passwords_sessions_links_and_bindings_stay_ended(story):
    found = change(story.desk, "state")
    assert (found["has the new password"], found["has the admin's password"]) == (True, False)
    assert (found["links"], found["bindings"], found["slack ids"]) == (0, ["new"], [])
    pages = {
        name: httpx.get(story.desk.url, cookies=cookies, follow_redirects=True).url.path
        for name, cookies in story.sessions.items()
    }
    assert [name for name, path in pages.items() if path == "/sign-in/"] == ["auditor"]


def test_a_suspension_holds_and_the_provider_is_shown_no_spent_token(story):
    with Api(story.desk.url, story.secrets["suspended"]) as api:
        assert "Your account is suspended" in api.get("/requests").text
    assert "Suspended suspended@example.com until their next sign-in." in story.said
    assert change(story.desk, "state")["refresh tokens"] == ["the next refresh token"]


def test_a_vote_that_had_lapsed_does_not_count_again(story):
    assert story.desk.reviewer.decide(story.requests["half"])["state"] == "pending"
    assert story.desk.second.decide(story.requests["half"])["state"] == "approved"


def test_what_was_closed_is_cancelled_and_what_was_open_stays_open(story):
    rejected, still_open = (story.desk.agent.fetch(story.requests[n]) for n in ("rejected", "open"))
    assert (rejected["state"], still_open["state"]) == ("cancelled", "pending")
    assert "had been rejected" in rejected["reason"]
    assert story.desk.reviewer.try_to_decide(rejected).status_code == 409


def test_nothing_is_paid_twice_and_an_undelivered_answer_can_be_asked_for_again(story):
    desk, orders = story.desk, story.orders
    assert desk.agent.delivery(orders["owed"])["result"] == "Paid 80"
    assert desk.reviewer.post(f"/requests/{orders['paid']['id']}/ask-again").status_code == 409

    assert f"{orders['undelivered']['id']}/ again" in story.said
    asked = desk.reviewer.ok("POST", f"/requests/{orders['undelivered']['id']}/ask-again")
    assert desk.agent.delivery(desk.reviewer.decide(asked))["result"] == "Paid 80"
    assert sorted(each["order"] for each in effects_in(desk.folder)) == sorted(orders)


def test_erased_text_stays_erased(story):
    admin = story.desk.admin
    log = admin.get("/log", params={"limit": 1000}).text
    assert PRIVATE not in log
    assert "forgotten@" not in log + story.said
    assert admin.get(f"/provenance/runs/{story.run.id}").status_code == 404
    for file in (story.desk.folder / "data").glob("desk.sqlite3*"):
        assert PRIVATE.encode() not in file.read_bytes()


def test_an_erased_subject_stays_out_and_the_other_keeps_their_reasons(story):
    agent = story.desk.agent
    records = story.shared_run.read(agent).json()["records"]
    assert [each["body"]["id"] for each in records] == [story.decisions["bo"]["body"]["id"]]
    assert agent.post("/feedback", json=story.failure).status_code == 409
    # It is later than the erasure, although it is earlier than the restore.
    since = story.failure | {"payload": {}, "occurred_at": story.erased_by}
    assert agent.post("/feedback", json=since).status_code == 201


def test_removed_connections_stay_removed_and_moved_ones_moved(story):
    admin = story.desk.admin
    for kind in ("webhooks", "sources", "servers"):
        assert {each["name"] for each in admin.ok("GET", f"/{kind}")["items"]} == {"kept", "moved"}
    moved = admin.ok("GET", "/webhooks/moved")
    assert not moved["is_enabled"]
    assert story.elsewhere in json.dumps(moved)
    assert admin.ok("GET", "/servers/moved")["url"] == story.elsewhere


def test_rotated_secrets_sign_and_are_accepted(story):
    desk = story.desk
    filed = desk.agent.file()["id"].encode()
    call = eventually(lambda: next((c for c in story.receiver.calls if filed in c.body), None))
    assert Webhook(story.hook_secret).verify(call.body, call.headers)
    same = desk.admin.post("/sources/kept/rotate", json={"secret": story.source_secret})
    assert "secret already" in same.text


def test_no_request_passes_more_easily(story):
    admin = story.desk.admin
    assert [rule["name"] for rule in admin.ok("GET", "/auto-rules")["items"]] == ["kept"]
    assert admin.ok("GET", "/queues/payments")["approvals_required"] == 2


def test_it_says_what_it_did_and_does_nothing_twice(story):
    for line in (
        "default: Revoked the key 'leaked'.",
        "elsewhere: Revoked the key 'stranger'.",
        "default: Deactivated leaver@example.com.",
        "default: Cancelled 5 requests that had been closed.",
        "default: Erased 4 events.",
        "default: Make the key 'newer' again: it is newer than the backup.",
    ):
        assert line in story.said.splitlines()
    again = story.said_again.splitlines()
    assert [
        line for line in again if "newer than" not in line and "later entries" not in line
    ] == []


def test_the_log_verifies_and_still_holds_the_backups(story):
    output_of(story.desk.command("verifylog", *(f"--head={head}" for *_, head in story.heads)))


@pytest.fixture(scope="module")
def revoked(template_on, tmp_path_factory):
    """A data folder and, within it, a backup from before its agent's key was revoked."""
    folder, template = tmp_path_factory.mktemp("revoked"), template_on("sqlite")
    with Desk(template, folder) as desk:
        change(desk, "connect_slack")
        output_of(desk.command("backup", folder / "data/backup"))
        output_of(desk.command("revokekey", "agent"))
        yield Template(folder / "data", "", template.secrets)


@pytest.fixture
def desk(revoked, tmp_path):
    with Desk(revoked, tmp_path) as made:
        made.database, made.backup = tmp_path / "data/desk.sqlite3", tmp_path / "data/backup"
        yield made


def restore(desk):
    return desk.command("restore", desk.backup, "--replace")


def rows(file, query):
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        return database.execute(query).fetchall()


def revoked_keys(desk):
    return rows(desk.database, "SELECT name FROM access_key WHERE revoked_at IS NOT NULL")


def test_a_database_that_cannot_be_read_is_replaced_and_that_is_said(desk):
    desk.database.write_bytes(b"junk" * 99)
    result = restore(desk)
    assert "could NOT be read: file is not a database" in result.stderr
    assert "Restored to" in output_of(result)
    assert revoked_keys(desk) == []


def test_damage_to_one_table_revives_nothing_in_the_others(desk):
    (size,), *_ = rows(desk.database, "PRAGMA page_size")
    pages = rows(desk.database, "SELECT rootpage FROM sqlite_schema WHERE tbl_name = 'access_user'")
    with desk.database.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * size)
            file.write(b"\xff" * size)
    result = restore(desk)
    assert "the accounts could NOT be read" in result.stderr
    assert (result.returncode, revoked_keys(desk)) == (0, [("agent",)])


CRASH = """
import os, sys
from pathlib import Path
from feedback.site.cli import main
left, replace = int(sys.argv.pop()), Path.replace
def replace_or_crash(*paths):
    global left
    return replace(*paths) if (left := left - 1) else os._exit(9)
Path.replace = replace_or_crash
main()
"""


@pytest.mark.parametrize("rename", [1, 2, 3])
def test_a_crash_revives_nothing_and_the_command_can_be_run_again(desk, rename):
    assert desk.run("-c", CRASH, "restore", desk.backup, "--replace", rename).returncode == 9
    assert revoked_keys(desk) == [("agent",)]
    output_of(restore(desk))
    assert revoked_keys(desk) == [("agent",)]
    assert not list(desk.database.parent.glob(".*"))


def test_secrets_that_were_sealed_under_a_later_secret_key_still_open(desk):
    secret = desk.database.with_name("secret_key")
    desk.env["FEEDBACK_SECRET_KEY_FALLBACKS"] = secret.read_text()
    secret.write_text("a later secret key, which the backup does not have")
    change(desk, "change_slack")
    del desk.env["FEEDBACK_SECRET_KEY_FALLBACKS"]

    assert "elsewhere: Disconnected the Slack app." in output_of(restore(desk))
    assert change(desk, "slack_tokens") == ["xoxb-new"]


def test_a_backup_that_does_not_verify_replaces_nothing(desk):
    rows(desk.backup / "desk.sqlite3", "UPDATE access_member SET role = 'admin'")
    kept = contents_of(desk.database.parent)
    assert "does not verify" in refusal(restore(desk))
    assert contents_of(desk.database.parent).items() >= kept.items()
    assert revoked_keys(desk) == [("agent",)]


def test_nothing_is_taken_from_an_earlier_desk_or_from_another(desk, tmp_path):
    earlier = shutil.copytree(desk.backup, tmp_path / "earlier")
    rows(earlier / "desk.sqlite3", "UPDATE access_user SET password = 'earlier'")
    assert "nothing was applied" in output_of(desk.command("reapply", earlier))
    assert not rows(desk.database, "SELECT 1 FROM access_user WHERE password = 'earlier'")

    output_of(desk.command("createkey", "--name=x", FEEDBACK_DATA_DIR=tmp_path / "another"))
    assert "another desk's" in output_of(desk.command("reapply", tmp_path / "another"))
    assert "own database" in refusal(desk.command("reapply", desk.database.parent))
    assert "not a data folder" in refusal(desk.command("reapply", tmp_path / "nowhere"))
    assert "a postgresql:// URL" in refusal(desk.command("reapply", "mysql://127.0.0.1/desk"))


def test_a_desk_and_a_backup_of_an_earlier_release_are_both_read(tmp_path):
    with restored(STORED / "0.1", tmp_path) as desk:
        output_of(desk.command("backup", tmp_path / "backup"))
        database = tmp_path / "data/desk.sqlite3"
        rows(database, "UPDATE access_user SET password = 'later'")
        schema = rows(database, "SELECT app, name FROM django_migrations")

        result = desk.command("restore", tmp_path / "backup", "--replace")
        assert (result.returncode, result.stderr) == (0, "")
        assert rows(database, "SELECT DISTINCT password FROM access_user") == [("later",)]
        (kept,) = database.parent.glob("replaced-*/desk.sqlite3")
        assert rows(kept, "SELECT app, name FROM django_migrations") == schema
        desk.assert_log_verifies()


def test_upgrading_a_backup_grants_nothing_that_was_withdrawn_after_the_upgrade(tmp_path):
    with restored(STORED / "0.1", tmp_path) as desk:
        backup, database = tmp_path / "backup", tmp_path / "data/desk.sqlite3"
        output_of(desk.command("backup", backup))
        output_of(desk.command("grantkey", "agent", "--graphs=refunds", "--remove"))
        output_of(
            desk.command("grantkey", "stranger", "--project=elsewhere", "--read-all", "--remove")
        )
        grants = "SELECT id, scopes, granted_graphs FROM access_key ORDER BY id"
        left = rows(database, grants)

        said = output_of(desk.command("restore", backup, "--replace"))
        assert "default: Withdrew the graph 'refunds' from the key 'agent'." in said
        assert "elsewhere: Withdrew the scope read_all from the key 'stranger'." in said
        assert rows(database, grants) == left
        # Its own upgrade's entries do not make the backup look like the later of the two.
        assert "nothing was applied" in output_of(desk.command("reapply", backup))
