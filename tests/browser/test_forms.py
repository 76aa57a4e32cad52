"""What a real browser sends, with scripts and without."""

import pytest
from playwright.sync_api import expect

from feedback.client.documents import compact
from tests.browser.pages import PHONE, button, field
from tests.support import samples

pytestmark = pytest.mark.browser

AWKWARD = {
    "leading": "\n\n  indented ",
    "crlf": "one\r\ntwo",
    "mixed": "one\rtwo\nthree",
    "nul": "a\0b",
    "markup": "</textarea>&amp;",
    "spaces": "a\xa0b\tc",
    "big": 2**70 + 1,
    "whole": 5.0,
    "tenths": 0.1 + 0.2,
    "nested": {"list": [1.0, None, "\n"], "flag": False},
}


def test_an_edit_without_scripts_changes_only_what_was_touched(served, visit):
    request = served.agent.file(samples.approval({"amount": 80, **AWKWARD}))
    page = visit(served, request["url"], java_script_enabled=False)
    expect(field(page, "amount")).to_be_hidden()
    field(page, "Edit").check()
    field(page, "amount").fill("60")
    field(page, "amount").press("Enter")
    expect(page.locator(".changes ins")).to_have_text("60")
    assert served.agent.fetch(request)["state"] == "pending"
    button(page, "Approve, with amount 60").click()
    expect(page.locator("#standing")).to_contain_text("Approved with edits")
    sent = served.agent.fetch(request)["answer"]["args"]
    assert compact(sent) == compact({"amount": 60, **AWKWARD})


def test_several_calls_are_decided_on_a_phone_without_scripts(served, visit):
    request = served.agent.file(samples.tool_calls())
    page = visit(served, request["url"], java_script_enabled=False, viewport=PHONE)
    expect(button(page, "Approve 2 calls")).to_be_visible()
    email = page.locator("[data-item]").last
    field(email, "Reject").check()
    field(email, "Message to the agent about this call").fill("Not by email")
    button(page, "Send decisions").click()
    expect(page.locator("#standing")).to_contain_text("Answered")
    decisions = [{"type": "approve"}, {"type": "reject", "message": "Not by email"}]
    assert served.agent.fetch(request)["answer"] == {"decisions": decisions}
