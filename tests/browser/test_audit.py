"""An auditor follows a real refund, and people read and move feedback."""

import json
import subprocess

from playwright.sync_api import expect

from tests.browser.pages import button, field
from tests.support.processes import PYTHON
from tests.support.record import HOSTILE
from tests.support.samples import event

THREAD = "shop/orders/A-7"


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def test_from_a_refunds_thread_id_to_who_approved_what_on_which_evidence(new_desk, visit):
    desk = new_desk().serve("refunds=tests.agents.weighed_refunds:agent")
    ran = desk.run("-m", "tests.agents.weighed_refunds", THREAD, 80)
    assert ran.returncode == 0, ran.stderr
    (request,) = desk.agent.pending(THREAD)
    review = visit(desk, request["url"])
    field(review, "Internal note").fill("Saw both charges")
    button(review, "Approve").click()
    expect(review.locator("#outcome")).to_contain_text("Paid 80")

    page = visit(desk, name="auditor")
    link(page, "Audit").click()
    field(page, "Any id, thread id or email").fill(THREAD)
    page.keyboard.press("Enter")
    link(page, f"Refund {THREAD}").first.wait_for()
    link(page, f"Refund {THREAD}").first.click()
    revision = page.locator("#revision-1")
    for words in (
        *("reviewer@example.com approved via console", "Saw both charges", "a call of refund"),
        *(request["digest"], "Matches its digest", "1 approval"),
    ):
        expect(revision).to_contain_text(words)
    expect(revision.get_by_role("row", name="amount")).to_contain_text("80")
    for words in ("Ask to refund", "Double charge", f"{THREAD} was charged twice.", "Payments"):
        expect(page.locator(".why")).to_contain_text(words)
    expect(page.locator("#sequel")).to_contain_text("Paid 80")

    with page.expect_download() as download:
        link(page, "Export evidence").click()
    file = download.value.path()
    subprocess.run([PYTHON, "-m", "feedback.client.evidence", file, "--keys", desk.url], check=True)
    assert "was charged twice" in json.dumps(json.loads(file.read_bytes())["runs"])

    link(page.locator(".details"), THREAD).click()
    link(page, "Read its story").click()
    story = ["weigh", "refunds asked", "reviewer@example.com approved", "delivered", "settle"]
    expect(page.locator("#story > ol > li")).to_contain_text(story)


def test_a_correction_is_found_and_taken_through_its_lifecycle(served, visit, queue):
    payload = {"original": "Ships on Monday.", "corrected": "Ships on Friday.", HOSTILE: "x" * 500}
    body = event(category="correction", payload=payload, execution_context={"thread_id": queue})
    served.agent.ok("POST", "/feedback", body)
    served.agent.ok("POST", "/feedback", body | {"category": "failure", "payload": {}})
    page = visit(served, "/feedback/", name="admin")
    page.get_by_text("More filters").click()
    field(page, "Thread").fill(queue)
    button(page, "Apply the filters").click()
    expect(page.locator(".row")).to_have_count(2)
    field(page, "Resolved").click()
    expect(page.locator("main")).to_contain_text("Nothing matches")
    expect(field(page, "Resolved")).to_be_focused()
    field(page, "Received").click()
    expect(page.locator(".row")).to_have_count(2)

    page.locator(".row", has_text="Correction").click()
    expect(page.locator("#correction ins")).to_have_text("Friday")
    for label in ("Acknowledge", "Mark as handled"):
        button(page, label).click()
    expect(page.locator("#status-line")).to_contain_text("Handled")
    field(page, "Resolution").fill("Mended the prompt")
    button(page, "Resolve").click()
    expect(page.locator("#resolution")).to_contain_text("Mended the prompt")
    expect(page.locator("#history")).to_contain_text("admin@example.com resolved it")
    link(page, queue).click()
    expect(page.locator("#story")).to_contain_text("reported a failure")
