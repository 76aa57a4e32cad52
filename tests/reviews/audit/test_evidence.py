import copy
import csv
import io
import json

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from feedback.client.evidence import HASHED, check_evidence, check_hashes
from feedback.log.models import Entry, Head
from reviews.audit import evidence as evidence_module
from reviews.audit.spreadsheet import inert
from tests.support.problems import log_length
from tests.support.record import submit
from tests.support.visitors import Visitor


def faults(evidence):
    return check_hashes(json.dumps(evidence).encode()).faults


def published_keys():
    return Client().get("/.well-known/jwks.json").json()


def download(visitor, **query):
    response = visitor.client.get("/admin/evidence/", query)
    assert response.streaming, response.content
    assert response["Content-Disposition"].startswith("attachment")
    return response.getvalue()


def export(visitor, **query):
    file = download(visitor, **query)
    assert check_evidence(file, published_keys()).faults == []
    return json.loads(file)


def stories(evidence):
    return {e["about"] for e in evidence["entries"] if e["type"] == "feedback.received"}


def today():
    return {"since": "2001-01-01", "until": timezone.now().date()}


def test_a_requests_file_is_whole(ours):
    evidence = export(ours.auditor, request=ours.request["id"])
    assert evidence["head"]["hash"] == Head.objects.get(project=ours.row).hash
    story = Entry.objects.filter(about=ours.request["feedback_id"]).order_by("position")
    assert [e["hash"] for e in evidence["entries"][: len(story)]] == [e.hash for e in story]
    last_vote = [e for e in evidence["entries"] if e["type"] == "request.voted"][-1]
    assert json.loads(last_vote["content"])["digest"] == ours.edited["digest"]
    (joined,) = (e for e in evidence["entries"] if f"member:{e['about']}" == last_vote["actor"])
    assert json.loads(joined["content"])["email"] == ours.email("lee")
    assert evidence["actors"][last_vote["actor"]] == ours.email("lee")
    (run,) = evidence["runs"]
    assert f"Evidence {ours.mark}" in [record["body"].get("summary") for record in run["records"]]
    call_command("verifylog", project=ours.row.slug, head=[last_vote["hash"]], stdout=io.StringIO())


def test_each_entry_checks_by_itself_and_any_change_to_it_shows(ours):
    evidence = export(ours.auditor, request=ours.request["id"])
    for entry in evidence["entries"]:
        assert faults(evidence | {"entries": [entry]}) == []
        for name in (*HASHED, "hash", "salt", "content"):
            forged = entry | {name: entry[name] + (1 if isinstance(entry[name], int) else " ")}
            assert faults(evidence | {"entries": [forged]}), name


def test_each_subject_takes_its_own_stories(ours, monkeypatch):
    monkeypatch.setattr(evidence_module, "STORIES_AT_ONCE", 2)
    refund, feedback = ours.request["feedback_id"], ours.event["feedback_id"]
    (following,) = ours.agent.pending(ours.thread_id)
    whole = export(ours.auditor, thread=ours.thread_id)
    assert stories(whole) == {refund, feedback, following["feedback_id"]}
    assert {run["run_id"] for run in whole["runs"]} == {ours.run_id, ours.resumed_id}
    assert stories(export(ours.auditor, event=feedback)) == {feedback}
    for query in ({"run": ours.run_id}, {"run": ours.resumed_id}, {"person": ours.email("Kim")}):
        assert stories(export(ours.auditor, **query)) == {refund}, query
    assert stories(export(ours.auditor, **today())) == {refund, ours.granting["feedback_id"]}
    assert export(ours.auditor, since="2001-01-01", until="2001-12-31")["entries"] == []


def test_a_runs_file_has_the_feedback_that_cites_it_or_is_aimed_at_it(project):
    ways = ({"provenance": {"run_id": "r"}}, {"target": {"type": "run", "id": "r"}}, {})
    *on_it, _ = (submit(project, **way)["feedback_id"] for way in ways)
    assert stories(export(Visitor(project.member("ada", "auditor")), run="r")) == {*on_it}


def test_another_projects_subjects_are_not_found(ours, theirs):
    subjects = {
        "request": theirs.request["id"],
        "event": theirs.event["feedback_id"],
        "thread": theirs.thread_id,
        "run": theirs.run_id,
        "person": theirs.email("kim"),
    }
    for name, value in subjects.items():
        page = ours.auditor.open("/admin/evidence/", **{name: value})
        assert (page.status, f"no such {name}" in page.text) == (404, True)
    for kind in ("json", "csv"):
        assert theirs.mark.encode() not in download(ours.auditor, format=kind, **today())


def test_an_erased_story_still_checks_and_nothing_else_passes_for_erased(project):
    auditor = Visitor(project.member("ada", "auditor"))
    request = project.reviewer.decide(project.agent.file("Call Kim Osei?"))
    project.admin.ok("POST", "/erasures", {"feedback_id": request["feedback_id"]})
    evidence = export(auditor, request=request["id"])
    assert "Osei" not in json.dumps(evidence) + download(auditor, format="csv", **today()).decode()
    unvouched = copy.copy(evidence)
    unvouched["entries"] = [e for e in evidence["entries"] if not e["type"].endswith(".erased")]
    assert "has content that was changed" in faults(unvouched)[0]


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ({"request": "A-1"}, "request"),
        ({"since": "2026-01-01"}, "The last day"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "The last day"),
        ({"thread": "t", "run": "r"}, "thread"),
        ({"thread": "t", "format": "csv"}, "format"),
        ({"thread": "t", "format": "pdf"}, "format"),
    ],
)
def test_a_bad_export_names_its_field(ours, query, named):
    page = ours.auditor.open("/admin/evidence/", **query)
    assert page.status == 422
    assert f"Nothing was exported. {named}" in page.text


def test_an_export_is_logged_and_is_all_that_an_auditor_adds(project):
    ada, request = project.member("ada", "auditor"), project.agent.file()
    auditor, admin, before = Visitor(ada), project.admin, log_length(project)
    export(auditor, request=request["id"])
    export(auditor, person=ada.email)
    download(auditor, format="csv", since="2001-01-01", until="2001-01-02")
    assert auditor.open("/admin/evidence/", thread="unknown").status == 404

    added = admin.ok("GET", "/log", params={"after": before})["items"]
    assert {(each["type"], each["actor"]) for each in added} == {("project.exported", ada.actor_id)}
    assert [(each["data"]["what"], each["data"]["filters"]) for each in added] == [
        ("evidence", {"request": request["id"]}),
        ("evidence", {"person": None}),
        ("decisions", {"since": "2001-01-01", "until": "2001-01-02"}),
    ]
    entry = Entry.objects.get(project=project.id, position=added[0]["position"])
    assert "evidence" in auditor.open(f"/admin/log/entry/{entry.id}/").text


def test_the_spreadsheet_has_a_row_for_each_decision_and_no_formula(project):
    auditor, formula = Visitor(project.member("ada", "auditor")), '=SUM(1,2);"x"\n=1'
    request = project.agent.file(title=formula, execution_context={"thread_id": "@t"})
    project.reviewer.decide(request, "reject", comment="-1+2", note="Käse")
    project.agent.file()
    text = download(auditor, format="csv", **today()).decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text, newline=""))
    expected = {
        "decided_by": project.email("reviewer"),
        "verdict": "reject",
        "via": "api",
        "title": f"'{formula}",
        "comment": "'-1+2",
        "thread_id": "'@t",
        "note": "Käse",
        "digest_seen": request["digest"],
        "request_id": request["id"],
        "prompt": '"Ship it?"',
    }
    assert {name: row[name] for name in expected} == expected


@pytest.mark.parametrize("cell", ["=1", "+1", "-1", "@a", "\t1", " =1", "\n=1", "＝1", "\r\n=1"])
def test_whatever_a_spreadsheet_would_run_is_quoted(cell):
    assert inert(cell) == f"'{cell}"
