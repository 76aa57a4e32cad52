"""Importing through the console. The tests stand in for the worker, to choose when it runs."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.db.models.functions import Now

from feedback.transfer import uploads
from feedback.transfer.importer import actions
from feedback.transfer.models import Piece, Upload
from feedback.work import outbox
from feedback.work.models import Job
from tests.support.record import HOSTILE, assert_is_text, submit
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor
from tests.transfer.files import records, sheet, workbook

pytestmark = pytest.mark.storage

PAGE = "/settings/data/"


@pytest.fixture
def admin(project):
    return Visitor(project.member("boss", "admin"))


def send(visitor, text, name="scores.csv"):
    return visitor.post(
        PAGE, file=SimpleUploadedFile(name, text if isinstance(text, bytes) else text.encode())
    )


def run(project, kind=uploads.WORK_JOB):
    jobs = Job.objects.filter(project=project.id, kind=kind, state=Job.State.PENDING)
    jobs.update(due_at=Now())
    for job in jobs.order_by("id"):
        outbox.run(job.id)


def checked(project, admin, text):
    url = send(admin, text).url
    run(project)
    return admin.open(url)


def has_a_file(project):
    return Piece.objects.filter(upload__project=project.id).exists()


def test_a_file_is_previewed_then_imported_then_deleted(project, admin):
    waiting = send(admin, sheet("score,api_key", "0,upload-secret-1", "#REF!,", "1,"))
    assert "Waiting for a worker" in waiting.text
    run(project)
    preview = admin.open(waiting.url)
    assert '{"score": 0, "api_key": "[masked]"}' in preview.text
    assert "Line 3score: '#REF!' is neither" in preview.text
    assert (records(project), tables_holding("upload-secret-1")) == ([], set())

    assert "Import 2 rows" in preview.buttons
    admin.post(preview.url, confirm="yes"), admin.post(preview.url, confirm="yes")
    run(project)
    done = admin.open(preview.url)
    assert "Added2 Already there0 Bad1" in done.text
    assert "#REF!" in done.text
    assert (len(records(project)), has_a_file(project)) == (2, False)
    assert "2 added, 1 bad" in admin.open(PAGE).text


def test_an_ambiguous_date_is_asked_about(project, admin):
    page = checked(project, admin, sheet("occurred_at", "01/02/2026"))
    assert "could have the day or the month first" in page.text
    admin.post(page.url, confirm="yes")
    assert "must be day-first" in admin.post(page.url, date_format="%Q").text
    admin.post(page.url, date_format="day-first")
    run(project)
    assert "1 Feb 2026" in admin.open(page.url).text
    assert records(project) == []


def test_a_file_that_cannot_be_read_is_deleted_at_once(project, admin):
    assert "has no header" in checked(project, admin, "just words").text
    assert not has_a_file(project)
    assert "The submitted file is empty" in send(admin, "").text


def test_an_option_that_was_typed_is_not_lost_to_the_import_button(project, admin):
    page = checked(project, admin, sheet("score", "1.250"))
    url = admin.post(page.url, confirm="yes", decimal="comma").url
    run(project)
    again = admin.open(url)
    assert "checked again" in again.text
    assert ('{"score": 1250}' in again.text, records(project)) == (True, [])
    admin.post(url, confirm="yes", decimal="comma")
    run(project)
    assert records(project)[0]["payload"] == {"score": 1250}


def test_an_upload_with_nothing_new_ends(project, admin):
    admin.post(checked(project, admin, sheet("score", "1")).url, confirm="yes")
    run(project)
    page = checked(project, admin, sheet("score", "1"))
    assert "There was nothing new to import" in page.text
    assert not has_a_file(project)
    # Another option may yet mend a bad row.
    assert "Check again" in checked(project, admin, sheet("score", "#REF!")).buttons
    listed = admin.open(PAGE).text
    assert (listed.count("Nothing new"), "Not yet imported" in listed) == (2, False)


def test_a_workbook_is_asked_for_its_sheet_and_then_its_mapping(project, admin):
    rows = [["Chat", "Stars"], ["c1", 4]]
    page = checked(project, admin, workbook(May=[["a", "b"]], June=rows))
    assert "Choose one of the workbook's sheets: May, June" in page.text
    admin.post(page.url, sheet="June")
    run(project)
    assert '<option value="Stars" selected>' in admin.open(page.url).html
    assert "Select a valid choice" in admin.post(page.url, sheet="June", target_column="No").text
    chosen = {"sheet": "June", "target_column": "Chat", "score_column": "Stars"}
    for button in ({}, {"confirm": "yes"}):
        admin.post(page.url, **chosen, target_type="thread", **button)
        run(project)
    (event,) = records(project)
    assert (event["target"]["type"], event["payload"]) == ("thread", {"score": 4})
    assert Upload.objects.get(project=project.id).offer == {}


def test_a_failed_try_carries_on_with_exact_counts(project, admin, monkeypatch):
    page, store = checked(project, admin, sheet("score", *range(230))), actions.store

    def fail_after_storing_the_second_chunk(log, chunk):
        stored = store(log, chunk)
        assert len(chunk) > 30, "The disk is full"
        return stored

    admin.post(page.url, confirm="yes")
    with monkeypatch.context() as patch:
        patch.setattr(actions, "store", fail_after_storing_the_second_chunk)
        run(project)
    assert "Importing: 200 of 230 rows" in admin.open(page.url).text
    run(project)
    assert "Added230 Already there0" in admin.open(page.url).text
    assert len(records(project)) == 230


def test_stopping_deletes_the_file_and_stores_no_more(project, admin):
    page = checked(project, admin, sheet("score", "1"))
    admin.post(page.url, confirm="yes"), admin.post(page.url, discard="yes")
    run(project)
    assert (records(project), has_a_file(project)) == ([], False)


def test_a_file_goes_after_an_hour_and_its_report_after_a_week(project, admin):
    page = checked(project, admin, sheet("comment", "left-behind"))

    def after(**age):
        Upload.objects.filter(project=project.id).update(
            updated_at=F("updated_at") - timedelta(**age)
        )
        run(project, uploads.TIDY_JOB)
        return admin.open(page.url)

    assert "Import 1 row" in after(minutes=59).buttons
    assert "left for an hour" in after(minutes=2).text
    assert (has_a_file(project), tables_holding("left-behind")) == (False, set())
    assert after(days=7).status == 404


def test_an_erasure_takes_waiting_files_with_it(project, admin):
    submit(project, subject_id="ann")
    page = checked(project, admin, sheet("subject_id,comment", "ann,about-ann-17"))
    project.admin.ok("POST", "/erasures", {"subject_id": "ann"})
    assert "may have held it" in admin.open(page.url).text
    assert (has_a_file(project), tables_holding("about-ann-17")) == (False, set())


def test_someone_who_is_no_longer_an_admin_imports_nothing(project, admin):
    page = checked(project, admin, sheet("score", "1"))
    admin.post(page.url, confirm="yes")
    other = Visitor(project.member("other", "admin"))
    project.member("boss", "reviewer")
    run(project)
    assert "no longer an admin" in other.open(page.url).text
    assert (records(project), has_a_file(project)) == ([], False)


def test_who_may_see_and_do(project, other_project, admin):
    url = checked(project, admin, sheet("score", "1")).url.partition("?")[0]
    auditor = Visitor(project.member("auditor", "auditor"))
    reviewer = Visitor(project.member("kim"))
    stranger = Visitor(other_project.member("boss", "admin"))
    assert [each.open(url).status for each in (auditor, reviewer, stranger)] == [200, 403, 404]
    refused = [each.post(url, confirm="yes").status for each in (auditor, reviewer, stranger)]
    assert refused == [403, 403, 404]
    assert send(auditor, sheet("score", "1")).status == 403
    assert "scores.csv" not in stranger.open(PAGE).text


def test_a_files_text_stays_text(project, admin):
    quoted = HOSTILE.replace('"', '""')
    text = sheet("score,comment", f'1,"{quoted}"', "<img src=x 1>,") + f'"{quoted}",c,t,i,1,\n'
    url = send(admin, text, name="<img src=x onerror=alert(1)>\u202e.csv").url
    run(project)
    assert_is_text(admin.open(url)), assert_is_text(admin.open(PAGE))


def test_the_desk_starts_without_the_libraries_that_read_files(new_desk):
    script = (
        "import sys, feedback.site.asgi, feedback.site.urls; "
        "print({'babel', 'chardet', 'ijson', 'python_calamine'} & sys.modules.keys())"
    )
    ran = new_desk().run("-c", script)
    assert ran.stdout == "set()\n", ran.stderr
