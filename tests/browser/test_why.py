"""Why, from an agent in another process and from the run that Celery resumes."""

import shutil

from playwright.sync_api import expect

from tests.browser.pages import button, field, row, wait_until_live
from tests.provenance.samples import SampleRun
from tests.support.processes import ROOT

# Less than the 15 seconds after which a page looks again with no news.
PROMPTLY = {"timeout": 10_000}


def test_a_reviewer_reads_why_and_watches_the_resume_arrive(new_desk, visit):
    desk = new_desk()
    shutil.copy(ROOT / "docs/examples/explained.py", desk.folder)
    desk.serve("refunds=explained.py:agent", cwd=desk.folder)
    assert desk.run("explained.py", "A-1", 80, cwd=desk.folder).returncode == 0
    page = visit(desk)
    row(page, "Refund order A-1").click()
    page.get_by_role("link", name="See why").click()

    why = page.locator("#why")
    for said in ("Refund in full", "delivered 12 days ago", "−0.2 against", "Tool days_since"):
        expect(why).to_contain_text(said)
    button(page, "Approve").click()

    expect(why.locator(".legs > li").nth(1)).to_contain_text("Tool pay")


def test_records_that_come_late_appear_and_disturb_no_typing(served, visit, queue):
    run, hostile = SampleRun(queue), "<img src=x onerror=alert(1)>" + "w" * 300
    messages = [{"role": "user", "text": hostile, "tool_calls": [{"name": "t", "args": {"a": 1}}]}]
    request = run.file(served.agent, queue=queue, messages=messages)
    page = visit(served, f"/requests/{request['id']}/")
    with page.expect_response(lambda reply: "x-desk-refresh" in reply.request.headers):
        page.reload()
    wait_until_live(page)
    field(page, "Internal note").fill("Half a thought")

    run.store(served.agent, run.record("decision", selected_action=hostile))

    expect(page.locator("#why .choice")).to_have_text(hostile, **PROMPTLY)
    expect(field(page, "Internal note")).to_have_value("Half a thought")
