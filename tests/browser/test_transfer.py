"""An admin imports a file and exports it again."""

import json
import uuid

import pytest
from playwright.sync_api import expect

from feedback.client.wire import limits
from tests.browser.pages import assert_usable, button, field
from tests.transfer.files import sheet, workbook


@pytest.fixture
def choose(tmp_path):
    def check(page, content):
        (path := tmp_path / "scores.csv").write_bytes(content)
        field(page, "File").set_input_files(path)
        button(page, "Check the file").click()

    return check


def test_an_upload_is_asked_about_previewed_and_imported(served, visit, choose):
    thread = uuid.uuid4().hex
    rows = (f"{thread},01/02/2026,{score}" for score in (0, "#DIV/0!", "false"))
    page = visit(served, "/settings/data/", name="admin")
    assert_usable(page)
    choose(page, sheet("thread_id,occurred_at,score", *rows).encode())

    field(page, "Date format").fill("day-first")
    assert_usable(page)
    button(page, "Check again").click()
    expect(button(page, "Import 2 rows")).to_be_visible()
    expect(page.get_by_text("1 Feb 2026").first).to_be_visible()
    assert_usable(page)
    button(page, "Import 2 rows").click()
    expect(page.get_by_text("The uploaded file has been deleted.")).to_be_visible()

    page.get_by_role("link", name="Import another file").click()
    with page.expect_download() as download:
        button(page, "Download").click()
    events = map(json.loads, download.value.path().read_text().splitlines())
    ours = [event["payload"] for event in events if event["correlation_id"] == thread]
    assert json.dumps(ours) == '[{"score": 0}, {"score": false}]'


def test_a_teams_own_workbook_is_mapped_previewed_and_imported(served, visit, choose):
    ticket = uuid.uuid4().hex
    rows = [["Ticket", "Mark", "Notes", "Day"], [ticket, "3/4", "Slow", "2026-05-06"]]
    page = visit(served, "/settings/data/", name="admin")
    choose(page, workbook(Reviews=rows))

    expect(page.get_by_label("Target", exact=True)).to_have_value("Ticket")
    assert_usable(page)
    page.get_by_label("Score", exact=True).select_option("Mark")
    button(page, "See a preview").click()
    expect(page.get_by_text('"score": 0.75')).to_be_visible()
    page.get_by_text("Read it another way").click()
    page.get_by_label("Source", exact=True).fill("evaluator")
    button(page, "Import 1 row").click()
    expect(page.get_by_text(f"rating from evaluator, on ticket {ticket}")).to_be_visible()
    button(page, "Import 1 row").click()
    expect(page.get_by_role("link", name="See the feedback")).to_be_visible()


def test_a_file_over_the_limit_is_pointed_at_the_command(served, visit, choose):
    page = visit(served, "/settings/data/", name="admin")
    choose(page, b"x" * 2 * limits.MAX_BATCH_BYTES)
    expect(page.get_by_role("alert")).to_contain_text("Import it with the command")
    choose(page, b"x" * limits.MAX_BATCH_BYTES)
    expect(page.get_by_text("The file has no header")).to_be_visible()
