"""What an import stores, and what it leaves alone."""

import hmac
import io
import shlex
from dataclasses import replace
from uuid import UUID

import pytest
from django.core.management import CommandError, call_command

from feedback.client.documents import canonical
from feedback.client.errors import Forbidden, Unavailable
from feedback.client.wire import limits
from feedback.domain.actors import Via
from feedback.learning.actions.patterns import COOLING_JOB
from feedback.log.models import Entry
from feedback.records.erasure.actions import erase_events
from feedback.records.erasure.retention import apply_retention
from feedback.records.tombstones import salt_of
from feedback.transfer.importer import identity
from feedback.transfer.importer.actions import import_rows
from feedback.transfer.importer.preparation import CHANGED_IN_A_SHEET
from feedback.work.models import Job
from tests.support.problems import log_length
from tests.support.samples import nested
from tests.support.stored import tables_holding
from tests.transfer.files import (
    HEADER,
    exported,
    imported,
    json_lines,
    records,
    row,
    sheet,
    signal,
    survey_of,
)

pytestmark = pytest.mark.storage


def fails_on_poison(document):
    if "poison" in str(document):
        raise RuntimeError
    return document


def never_resolve(feedback, status, actor):
    return "not here" if status == "resolved" else None


def counts(report):
    return report.added, report.known, report.bad


def test_twice_adds_nothing_and_twins_stay_two(project, other_project):
    file = sheet("score", "0", "false") + "human,rating,run,r1,0\n"
    assert counts(imported(project, file)) == (3, 0, 0)
    length = log_length(project)
    assert counts(imported(project, file)) == (0, 3, 0)
    assert counts(imported(project, file.replace(",", ";").encode("utf-16"))) == (0, 3, 0)
    assert log_length(project) == length
    assert repr([event["payload"]["score"] for event in records(project)]) == "[0, False, 0]"

    assert counts(imported(project, f"{file}human,rating,run,r1,0\n")) == (1, 3, 0)
    assert counts(imported(other_project, file)) == (3, 0, 0)


@pytest.mark.parametrize(
    "file",
    [
        sheet("subject_id", "ann@example.com", "bo"),
        sheet("subject_id,idempotency_key", "ann@example.com,of-ann@example.com", "bo,k2"),
        json_lines(
            *(
                {"id": n, "traceId": "t", "name": "n", "value": 1, "userId": user}
                for n, user in [("1", "ann@example.com"), ("2", "bo")]
            )
        ),
    ],
    ids=["no ids", "own keys", "foreign ids"],
)
def test_an_erased_row_does_not_come_back_with_its_file(project, other_project, file):
    file = file.replace("ann@example.com", ann := project.email("ann"))
    imported(project, file)
    assert project.admin.ok("POST", "/erasures", {"subject_id": ann})["events"] == 1
    for dry_run in (True, False):
        report = imported(project, file, dry_run=dry_run)
        assert (counts(report), report.erased) == ((0, 1, 0), 1)
    assert not tables_holding(ann)
    assert imported(other_project, file).added == 2


def test_a_new_secret_key_neither_doubles_a_row_nor_brings_one_back(project, settings):
    ann = project.email("ann")
    file = sheet("subject_id,comment", f"{ann},late again", "bo,fine")
    imported(project, file)
    project.admin.ok("POST", "/erasures", {"subject_id": ann})
    settings.SECRET_KEY = "another key, and no fallback" * 2
    report = imported(project, file)
    assert (counts(report), report.erased) == ((0, 1, 0), 1)
    assert not tables_holding(ann)


def test_a_row_that_was_erased_for_its_age_does_not_come_back_either(project):
    file = sheet("status", "rejected")
    imported(project, file)
    project.admin.ok("PUT", "/retention", {"erase_after": 1e-6})
    assert apply_retention(project.id) == 1
    project.admin.ok("PUT", "/retention", {})
    assert imported(project, file).erased == 1


def test_an_id_that_comes_again_with_other_values_is_reported(project):
    first, changed = ({"id": "a", "key": "k", "run_id": "r", "score": score} for score in (1, 2))
    report = imported(project, json_lines(first, first, changed))
    assert counts(report) == (1, 1, 1)
    assert report.causes == {"line 3": "has the id of line 1, but other values"}
    assert "stored with other values" in imported(project, json_lines(changed)).causes["line 1"]


def test_a_row_is_known_by_its_id_and_dated_by_its_date(project):
    once = sheet("ID,Date,score", "k7,2026-04-17,2", "k8,2026-04-18,4")
    assert counts(imported(project, once)) == (2, 0, 0)
    assert [(e["occurred_at"][:10], e["payload"]) for e in records(project)] == [
        ("2026-04-17", {"score": 2}),
        ("2026-04-18", {"score": 4}),
    ]
    again = sheet("ID,Date,score", "k7,4/17/2026,2", "k8,4/18/2026,5", "k9,soon,1")
    report = imported(project, again)
    assert counts(report) == (0, 1, 2)
    assert "stored with other values" in report.causes["line 3"]
    assert report.causes["line 4"].startswith("Date: 'soon' is not a date")
    assert imported(project, sheet("id,score", "k7,1", "k7,2"), id_column="").added == 2


def test_two_sheets_may_both_number_their_rows_from_1(project):
    file = sheet("id,score", "1,3")
    assert imported(project, file).added == imported(project, file.replace("r1", "r9")).added == 1
    assert counts(imported(project, file.replace(",3", ",4"))) == (0, 0, 1)


@pytest.mark.parametrize("number", ["1.0", "#1", "1.", "001"])
def test_a_rows_number_may_be_spelt_in_any_way(project, number):
    file = sheet("id,score", f"{number},3")
    assert imported(project, file).added == imported(project, file.replace("r1", "r9")).added == 1
    assert counts(imported(project, file)) == (0, 1, 0)
    assert imported(project, sheet("id,score", "1,3")).added == 0, "a spreadsheet saved it again"


@pytest.mark.parametrize("prefix", ["", "R"])
def test_a_second_sheet_with_the_same_ids_is_told_how_to_get_in_whole(project, prefix):
    def by(name, *ids):
        return sheet("id,date,checked_by", *(f"{prefix}{n},2026-04-17,{name}" for n in ids))

    ada, bo = by("Ada", 1, 2), by("Bo", 1, 2, 3)
    imported(project, ada)
    report = imported(project, bo)
    assert counts(report) == (1, 0, 2)
    assert "--id-column=" in report.causes["line 2"]
    assert counts(imported(project, bo, id_column="")) == (2, 1, 0)
    assert counts(imported(project, bo, id_column="")) == (0, 3, 0)
    assert imported(project, bo).added == 0
    assert counts(imported(project, ada)) == (0, 2, 0)
    assert sorted(e["payload"]["checked_by"] for e in records(project)) == ["Ada"] * 2 + ["Bo"] * 3


def test_no_row_is_doubled_or_brought_back_when_its_id_is_left_unmapped(project):
    file, mapping = "Review ID,Case,Stars\n1,c1,4\n2,c2,5\n", {"target_column": "Case"}
    imported(project, file, id_column="Review ID", **mapping)
    erase_events([UUID(records(project)[0]["feedback_id"])], actor=project.operator)
    report = imported(project, file, id_column="", **mapping)
    assert (counts(report), report.erased) == ((0, 1, 0), 1)


def as_release_0_1_did(project, *bodies, key=None):
    """It knew a row by a digest of its body and the number of like rows above, or by a given id."""
    secret = salt_of(project.id)
    for number, body in enumerate(bodies, 1):
        digest = hmac.digest(secret, canonical(body).encode(), "sha256")[:16].hex()
        own_key = key or f"import:{digest}:{bodies[:number].count(body)}"
        assert imported(project, json_lines(body | {"idempotency_key": own_key})).added == 1


def test_rows_that_release_0_1_imported_are_still_known(project):
    cells = [("a", "2026-04-17"), ("a", "2026-04-17"), ("a", "4/18/2026"), (7, "Q3"), ("", "Q4")]
    usual = {"source": "human", "category": "rating", "target": {"type": "run", "id": "r"}}
    payloads = [({"id": str(id_)} if id_ else {}) | {"date": day} for id_, day in cells]
    as_release_0_1_did(project, *(usual | {"payload": p, "metadata": {}} for p in payloads))
    lines = [f"human,rating,run,r,{id_},{day}" for id_, day in cells]
    file = "\n".join([f"{HEADER},id,date", *lines, "human,rating,run,r,new,2026-04-19"])
    assert counts(imported(project, file)) == (1, 5, 0)


def test_they_are_known_by_their_ids_when_the_sheet_has_been_saved_again(project, monkeypatch):
    monkeypatch.setattr(identity, "_PAGE", 2)
    usual = {"source": "human", "category": "rating", "target": {"type": "run", "id": "r"}}
    payloads = [{"id": id_, "date": "2026-04-17", "score": 1} for id_ in "abc"]
    as_release_0_1_did(project, *(usual | {"payload": p, "metadata": {}} for p in payloads))
    cells = ["a,4/17/2026,2", "b,4/18/2026,1", "c,4/17/2026,1", "d,4/17/2026,1"]
    file = "\n".join([f"{HEADER},id,date,score", *(f"human,rating,run,r,{c}" for c in cells)])
    report = imported(project, file)
    assert counts(report) == (1, 1, 2)
    assert report.causes == {"line 2": CHANGED_IN_A_SHEET, "line 3": CHANGED_IN_A_SHEET}


def test_a_row_with_an_id_outlasts_the_secret_key_and_stays_erased(project, settings):
    ann = project.email("ann")
    file = sheet("id,date,subject_id", f"a,2026-04-17,{ann}", "b,2026-04-18,bo")
    imported(project, file)
    project.admin.ok("POST", "/erasures", {"subject_id": ann})
    settings.SECRET_KEY = "another key, and no fallback" * 2
    report = imported(project, file.replace("2026-04-17", "4/17/2026"))
    assert (counts(report), report.erased) == ((0, 1, 0), 1)
    assert not tables_holding(ann)


def test_a_langfuse_category_that_release_0_1_scored_0_is_still_known(project):
    stored = {
        "source": "external",
        "category": "rating",
        "feedback_type": "tone",
        "target": {"type": "run", "id": "t"},
        "execution_context": {"run_id": "t"},
        "payload": {"name": "tone", "score": 0, "value": "curt", "comment": None},
        "metadata": {"imported": {"origin": "langfuse", "id": "s", "data_type": "categorical"}},
    }
    as_release_0_1_did(project, stored, key="import:langfuse:s")
    file = "id,traceId,name,dataType,value,stringValue\ns,t,tone,CATEGORICAL,0,curt\n"
    assert counts(imported(project, file)) == (0, 1, 0)
    assert counts(imported(project, file.replace("curt", "warm"))) == (0, 0, 1)


def test_a_bad_row_is_named_and_loses_no_good_one(project):
    rows = [
        row("r1"),
        row("x" * 300),
        row(source=None),
        row(comment="x" * limits.MAX_ITEM_BYTES),
        row(payload=nested(70)),
        row(payload={"n": float("inf")}),
        row("nul\0"),
        row(payload={"text": "\ud800"}),
        row(payload=[1]),
        row(occurred_at="0001-01-01T00:00:00+10:00"),
        row("r2"),
    ]
    report = imported(project, json_lines(*rows))
    assert [event["target"]["id"] for event in records(project)] == ["r1", "r2"]
    assert report.causes == {
        "line 2": "target_id: must be at most 255 characters",
        "line 3": "source: is required",
        "line 4": "is too long: a row may take at most 1 MB",
        "line 5": "payload: is nested deeper than 64 levels",
        "line 6": "holds a number that JSON cannot carry (NaN or infinity)",
        "line 7": "target_id: must not hold a NUL character",
        "line 8": "payload: holds half of a surrogate pair, which is not text",
        "line 9": "payload: must be a JSON object",
        "line 10": "occurred_at: is out of range",
    }


def test_a_dry_run_counts_the_same_and_stores_nothing(project):
    imported(project, sheet("score", "1"))
    length, file = log_length(project), sheet("score", "1", "2", "#REF!")
    dry = imported(project, file, dry_run=True)
    assert log_length(project) == length
    assert counts(dry) == counts(imported(project, file)) == (1, 1, 1)


def test_credentials_are_redacted(project):
    imported(project, sheet("clientSecret,details", 'hunter2-import,"{""api_key"": ""k-77z""}"'))
    masked = {"client_secret": "[masked]", "details": {"api_key": "[masked]"}}
    assert records(project)[0]["payload"] == masked
    assert tables_holding("hunter2-import") == set()


def test_a_failing_redaction_policy_stops_it_and_the_next_run_carries_on(project, settings):
    file, usual = sheet("comment", *["fine"] * 210, "poison"), settings.REDACTION_POLICY
    settings.REDACTION_POLICY = f"{__name__}.fails_on_poison"
    with pytest.raises(Unavailable):
        imported(project, file)
    settings.REDACTION_POLICY = usual
    assert counts(imported(project, file)) == (11, 200, 0)


def test_a_status_takes_the_lifecycles_way_and_asks_its_policy(project, settings):
    settings.LIFECYCLE_POLICY = f"{__name__}.never_resolve"
    report = imported(project, sheet("status", "Handled", "resolved", "escalated"))
    assert report.causes["line 3"].endswith("from becoming resolved: not here")
    found = [(event["status"], event["payload"]) for event in records(project)]
    assert found == [("handled", {}), ("received", {"status": "escalated"})]


def test_it_notifies_nobody(project, other_project, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    admin = project.admin
    admin.ok("PUT", "/webhooks/all", {"url": "http://127.0.0.1:9/", "topics": [">"]})
    admin.ok("PUT", "/routes/all", {"handlers": ["review"]})
    rule = {"applies_when": {"action": "reject"}, "threshold": 1, "window_seconds": 3600}
    admin.ok("PUT", "/rules/any", rule | {"result_if_met": "blacklist"})
    source = other_project
    source.agent.ok("POST", "/signals", signal("reject"))
    source.reviewer.decide(source.agent.file())
    jobs, length = Job.objects.filter(project=project.id), log_length(project)
    before = list(jobs.values_list("pk", flat=True))

    assert imported(project, exported(source)).added == 2
    assert imported(project, sheet("status", "resolved")).added == 1

    entries = Entry.objects.filter(project=project.id, position__gt=length)
    assert {entry.via for entry in entries} == {Via.IMPORT}
    assert "pattern.detected" in {entry.type for entry in entries}
    assert {job.kind for job in jobs.exclude(pk__in=before)} == {COOLING_JOB}
    assert project.agent.requests() == []
    project.agent.ok("POST", "/signals", signal("approve"))
    assert len({job.kind for job in jobs.exclude(pk__in=before)}) == 3


def test_only_an_admin_imports(project):
    actor = replace(project.operator, permissions=frozenset())
    with pytest.raises(Forbidden):
        import_rows(survey_of(sheet("score", "1")), print, actor=actor)


@pytest.fixture
def command(project, tmp_path):
    def run(text, *flags):
        (path := tmp_path / "scores.txt").write_text(text)
        run.said = said = io.StringIO()
        slug = project.row.slug
        call_command("importfeedback", path, *flags, project=slug, stdout=said, stderr=said)
        return said.getvalue()

    return run


def test_the_command_asks_for_a_date_format_before_it_stores_anything(project, command):
    file = sheet("occurred_at", *["2026-01-01"] * 300, "01/02/2026")
    with pytest.raises(CommandError, match=r"line 302.*Use --date-format\. Nothing was stored"):
        command(file)
    said = command(file, "--date-format", "day-first", "--dry-run", "--show")
    assert '"occurred_at":"2026-02-01T00:00:00Z"}\n301 would be added' in said
    assert records(project) == []


def test_the_command_lists_bad_rows_and_fails(project, command):
    with pytest.raises(CommandError, match="Mend the bad rows"):
        command(sheet("score", "1", "\x1b[2J7"), "--encoding=utf-8")
    assert command.said.getvalue().splitlines()[1:] == [
        "line 3: score: '\\x1b[2J7' is neither a number nor true or false",
        "1 added, 0 already there, 1 bad.",
    ]


def test_the_command_offers_a_mapping_that_can_be_pasted(project, command):
    file = "Case No,Stars,Given on\n17,4,2026-02-03\n"
    with pytest.raises(CommandError, match="Its columns: Case No, Stars, Given on") as refusal:
        command(file)
    flags = shlex.split(str(refusal.value).splitlines()[-1])
    assert flags == ["--target-column=Case No", "--score-column=Stars", "--target-type=case"]
    with pytest.raises(CommandError, match="no column named 'Day'"):
        command(file, *flags, "--date-column=Day")
    assert records(project) == []
    assert "1 added" in command(file, *flags, "--date-column=Given on")
    (event,) = records(project)
    assert (event["payload"], event["occurred_at"]) == ({"score": 4}, "2026-02-03T00:00:00Z")


def test_the_command_names_what_is_wrong_with_its_call(command):
    with pytest.raises(CommandError, match="--encoding must name an encoding"):
        command("", "--encoding", "klingon")
    with pytest.raises(CommandError, match="There is no project named 'none'"):
        call_command("importfeedback", "x", project="none")
