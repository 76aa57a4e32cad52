import base64
import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from feedback.access.queries import actor_names
from feedback.log.models import Entry
from feedback.sources import messages, receipts
from feedback.sources.models import Source
from tests.sources.senders import ARTIFACT, SIGNAL, Sender, signals, signed
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.project import api_with
from tests.support.races import race
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor

THEIR_SECRET = f"whsec_{base64.b64encode(b'made by the sender itself').decode()}"


@pytest.fixture
def sender(project):
    return Sender(project.admin)


def shown(project):
    return project.admin.ok("GET", "/sources/helpdesk")


def test_a_message_is_recorded_once_in_its_sources_name(project, sender):
    replies = race([lambda: sender.send(message_id="m1")] * 4)

    (signal,) = signals(project.admin)
    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 201]
    assert [reply.json() for reply in replies] == [{"id": signal["id"]}] * 4
    (actor,) = set(Entry.objects.filter(about=signal["id"]).values_list("actor", "via"))
    assert actor == (f"source:{sender.id}", "webhook")
    assert actor_names([actor[0]]) == {actor[0]: "helpdesk (source)"}
    reused = sender.send(SIGNAL | {"action": "reject"}, "m1")
    assert problem(reused, 409)["detail"].startswith("webhook-id:")
    assert Sender(project.admin, "crm").send(message_id="m1").status_code == 201


def test_defaults_fill_gaps_and_changing_them_spoils_no_retry(project):
    sender = Sender(project.admin, defaults={"producer": "p", "task_type": "t", "channel": "c"})
    data = SIGNAL | {"producer": None}
    message = {"type": "reply.rated", "timestamp": "2026-01-02T03:04:05Z", "data": data}
    assert sender.send(message, "m1").status_code == 201

    project.admin.ok("PUT", "/sources/helpdesk", {"defaults": {"producer": "other"}})

    assert sender.send(message, "m1").status_code == 200
    sender.send(data)
    first, second = signals(project.admin)
    assert (first["producer"], first["task_type"], first["channel"]) == ("p", "answer", "c")
    assert first["occurred_at"] == "2026-01-02T03:04:05Z"
    assert (second["producer"], second["channel"]) == ("other", None)


def test_a_retry_does_not_revive_an_erased_signal(project, sender, monkeypatch):
    first = sender.send(SIGNAL | {"subject_id": "kim-4471"}, "kims-message").json()
    project.admin.ok("POST", "/erasures", {"subject_id": "kim-4471"})
    length = log_length(project)

    assert sender.send(SIGNAL | {"subject_id": "kim-4471"}, "kims-message").json() == first
    # As if the erasure had come just after the receipts were read.
    looks = iter([lambda *_: [], receipts.signals_under])
    monkeypatch.setattr(receipts, "signals_under", lambda *given: next(looks)(*given))
    assert sender.send(SIGNAL | {"subject_id": "kim-4471"}, "kims-message").json() == first
    assert log_length(project) == length
    assert tables_holding("kims-message") == set()


def test_what_is_not_signed_is_refused_before_it_is_parsed(project, sender):
    body, length = b"{not json", log_length(project)
    good = signed(sender.secret, body)
    cases = [
        *((name, {n: v for n, v in good.items() if n != name}) for name in good),
        *((name, good | {name: junk}) for name in good for junk in ("", "9" * 3000)),
        *(("webhook-timestamp", good | {"webhook-timestamp": t}) for t in ("nan", "-1", "1e9")),
        *(("webhook-timestamp", signed(sender.secret, body, age=age)) for age in (310, -310)),
        *(("webhook-signature", good | {"webhook-signature": s}) for s in ("v1", "v1,!,", ",")),
        ("webhook-signature", good | {"webhook-id": "another"}),
        ("webhook-signature", signed(sender.secret, body + b" ")),
        ("webhook-signature", signed(THEIR_SECRET, body)),
        ("webhook-id", {"Authorization": f"Bearer {project.admin.secret}"}),
    ]
    for header, headers in cases:
        assert problem(sender.post(body, headers), 401)["detail"].startswith(f"{header}:")
    problem(sender.post(body, good), 400)
    assert log_length(project) == length


def test_a_signed_message_that_is_no_signal_is_refused_and_spends_no_id(project, sender):
    problem(sender.send(b"\xff\xfe\x00", "m1"), 400)
    problem(sender.send(b"", "m1"), 400)
    for message, field in [
        ([], "body"),
        (b"[" * 100_000 + b"]" * 100_000, "body"),
        ({"data": 1}, "data"),
        ({"data": SIGNAL, "timestamp": 5}, "timestamp"),
        (ARTIFACT, "action"),
        (SIGNAL | {"action": "adore"}, "action"),
        (SIGNAL | {"producer": "\0"}, "producer"),
        (SIGNAL | {"payload": {"a": float("nan")}}, "payload"),
        (SIGNAL | {"idempotency_key": "k"}, "idempotency_key"),
        (SIGNAL | {"\ud800\0": 1}, "body"),
    ]:
        assert faulty_fields(sender.send(message, "m1")) == [field]
    assert sender.send(SIGNAL, "m1").status_code == 201


def test_a_source_can_do_nothing_but_record_and_retract_its_own(project, sender):
    others = project.agent.ok("POST", "/signals", SIGNAL)["id"]
    own = sender.send().json()["id"]

    assert faulty_fields(sender.send(SIGNAL | {"correction_of": others})) == ["correction_of"]
    correction = sender.send(SIGNAL | {"correction_of": own}).json()["id"]
    assert [s["id"] for s in signals(project.admin, is_counted=True)] == [others, correction]
    problem(api_with(sender.secret).get("/signals"), 401)


def test_a_source_has_a_rate_limit(sender, settings):
    settings.RATE_LIMIT = 0
    assert "Retry-After" in sender.send().headers
    problem(sender.send(), 429)


def test_rotation_overlaps_and_then_ends(project, sender, monkeypatch):
    first = sender.secret
    second = project.admin.ok("POST", "/sources/helpdesk/rotate")["secret"]
    assert [sender.send(secret=s).status_code for s in (first, second)] == [201, 201]
    with monkeypatch.context() as later:
        tomorrow = timezone.now() + timedelta(hours=25)
        later.setattr(timezone, "now", lambda: tomorrow)
        problem(sender.send(secret=first), 401)

    leak = {"overlap": 0, "secret": THEIR_SECRET}
    assert project.admin.ok("POST", "/sources/helpdesk/rotate", leak)["secret"] is None

    assert [sender.send(secret=s).status_code for s in (second, THEIR_SECRET)] == [401, 201]
    assert faulty_fields(project.admin.post("/sources/helpdesk/rotate", json=leak)) == ["secret"]
    assert shown(project)["secret"] is None
    assert tables_holding(THEIR_SECRET[6:]) == set()


def test_a_secret_that_cannot_be_read_asks_for_a_retry_and_a_rotation(project, sender, settings):
    settings.SECRET_KEY = "another key, as after a restore onto a new machine"
    problem(sender.send(), 503)
    assert "rotate" in shown(project)["refusal"]
    secret = project.admin.ok("POST", "/sources/helpdesk/rotate")["secret"]
    assert sender.send(secret=secret).status_code == 201


def test_a_removed_source_is_gone_and_its_signals_stay(project, sender):
    sender.send()
    project.admin.ok("DELETE", "/sources/helpdesk")

    assert Sender(project.admin).id != sender.id
    problem(sender.send(), 404)
    assert len(signals(project.admin)) == 1
    assert Source.objects.get(pk=sender.id).sealed_secret is None


def test_only_the_projects_admins_manage_sources(project, other_project, sender):
    auditor = project.person("auditor", "auditor")
    calls = [("PUT", ""), ("POST", "/rotate"), ("DELETE", "")]
    for caller in (project.agent, project.reviewer, auditor):
        for method, path in calls:
            problem(caller.request(method, f"/sources/helpdesk{path}", json={}), 403)
    for method, path in [("GET", ""), *calls[1:]]:
        problem(other_project.admin.request(method, f"/sources/helpdesk{path}"), 404)
    problem(project.agent.get("/sources"), 403)
    assert "source.added" not in project.agent.get("/log").text
    assert "source.added" in auditor.get("/log").text
    assert other_project.admin.ok("GET", "/sources")["items"] == []


def test_a_source_that_cannot_work_is_refused(project):
    Sender(project.admin, secret=THEIR_SECRET)
    assert project.admin.put("/sources/helpdesk", json={"secret": THEIR_SECRET}).status_code == 200
    for name, draft, field in [
        ("%00", {}, "name"),
        ("s", {"defaults": {"action": "adore"}}, "defaults.action"),
        ("s", {"defaults": {"artifact_id": "a"}}, "defaults.artifact_id"),
        ("s", {"secret": "whsec_c2hvcnQ="}, "secret"),
        ("s", {"secret": "whsec_" + "A" * 33}, "secret"),
        ("helpdesk", {"secret": "whsec_" + "A" * 32}, "secret"),
    ]:
        assert faulty_fields(project.admin.put(f"/sources/{name}", json=draft)) == [field]


def test_the_last_refusal_keeps_no_payload_and_junk_is_noted_sparingly(
    project, sender, monkeypatch
):
    monkeypatch.setattr(messages, "_BETWEEN_UNSIGNED_NOTES", timedelta(hours=1))
    schema = {"properties": {"stars": {"type": "integer"}}}
    rate = {"polarity": "neutral", "payload_schema": schema}
    project.admin.ok("PUT", "/signal-actions/rate", rate)
    sender.post(b"", {})
    assert shown(project)["refusal"] == "webhook-id: this header is required."

    sender.send(SIGNAL | {"action": "rate", "payload": {"stars": "private words"}})
    sender.post(b"", {})

    assert shown(project)["refusal"] == "payload.stars: does not fit the action"


def test_an_admin_adds_mends_rotates_and_removes_a_source_in_the_console(project):
    admin = Visitor(project.member("admin", "admin"))
    here = "/settings/sources/helpdesk/"
    added = admin.post("/settings/sources/", name="helpdesk")
    secret, source = re.search(r"whsec_\S{44}", added.text)[0], shown(project)
    assert source["url"] in added.text
    assert "name of another" in admin.post("/settings/sources/", name="helpdesk").text

    def send(message):
        body = json.dumps(message)
        api_with(None).post(f"/incoming/{source['id']}", content=body, headers=signed(secret, body))
        return admin.open(here)

    page = send(ARTIFACT | {"<b>": 1})
    assert "action: is required; <b>: is not a known field" in page.text
    assert "Last message refused" in admin.open("/settings/sources/").text
    assert secret not in page.html
    assert 'id="id_action_error"' in admin.post(here, action="adore").html
    admin.post(here, action="approve", artifact_version="2")
    assert shown(project)["defaults"] == {"artifact_version": 2, "action": "approve"}
    assert "A signal has been recorded since" in send(ARTIFACT).text

    assert "is accepted too" in admin.post(f"{here}rotate/", overlap=86400).text
    refused = admin.post(f"{here}rotate/", overlap=0, secret="hunter2")
    assert "must be whsec_" in refused.text
    assert "hunter2" not in refused.html
    auditor = Visitor(project.member("auditor", "auditor"))
    assert "Rotate the secret" not in auditor.open(here).buttons
    assert auditor.post(f"{here}remove/").status == 403
    assert Visitor(project.member("kim")).open(here).status == 403
    assert "has no sources" in admin.post(f"{here}remove/").text
