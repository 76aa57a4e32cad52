"""What a real browser sends, with scripts and without."""

from playwright.sync_api import expect

from feedback.client.documents import compact
from tests.browser.pages import PHONE, assert_usable, button, field
from tests.reviews.presentation.test_forms import Trip
from tests.reviews.presentation.test_highlighting import PATCH
from tests.support import samples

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
    expect(page.locator("#status-line")).to_contain_text("Approved with edits")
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
    expect(page.locator("#status-line")).to_contain_text("Answered")
    decisions = [{"type": "approve"}, {"type": "reject", "message": "Not by email"}]
    assert served.agent.fetch(request)["answer"] == {"decisions": decisions}


def test_a_model_is_filled_in_with_date_fields_and_rows_that_grow(served, visit):
    request = served.agent.file(response_schema=Trip.model_json_schema())
    page = visit(served, request["url"])
    field(page, "Leaves").fill("2026-12-31")
    for number, name in enumerate(("Kim", "Lee", "Sam"), 1):
        field(page, f"Travellers, new row {number}, Name").fill(name)
    field(page, "Travellers, new row 2, Name").clear()
    page.get_by_label("Travellers, new row 3, Cabin").select_option("business")
    page.reload()
    expect(field(page, "Travellers, new row 3, Name")).to_have_value("Sam")
    page.locator("#send").click()
    expect(field(page, "Home, Street")).to_be_focused()
    assert_usable(page)

    field(page, "Home, Street").fill("1 Elm")
    field(page, "Home, Country optional").clear()
    page.locator("#send").click()
    expect(page.locator("#status-line")).to_contain_text("Answered")
    assert served.agent.fetch(request)["answer"] == {
        "leaves": "2026-12-31",
        "travellers": [{"name": "Kim"}, {"name": "Sam", "cabin": "business"}],
        "tags": [],
        "home": {"street": "1 Elm", "country": ""},
    }


def test_code_diffs_and_folds_are_legible_and_rows_work_without_scripts(served, visit):
    args = {"command": "echo 'a' $HOME 1", "patch": PATCH, "old": "a b\nc", "new": "a x\nc"}
    args |= {"cc": ["a", "b"], "at": "2026-12-31T14:30:00.5+02:00", "ids": list(range(1500))}
    request = served.agent.file(samples.approval(args, types={"at": "date-time"}))
    page = visit(served, request["url"])
    assert_usable(page)
    page.get_by_role("link", name="Read on").click()
    expect(page.locator(".items > li").last).to_have_text("1499")
    assert_usable(page)

    page = visit(served, request["url"], java_script_enabled=False)
    field(page, "Edit").check()
    field(page, "Remove cc, row 1").check()
    field(page, "cc, new row 1").fill("c")
    button(page, "Add a row to cc").click()
    field(page, "cc, new row 2").fill("d")
    field(page, "at").press("Enter")
    expect(page.locator(".changes th")).to_have_text(["cc"])
    page.locator("#send").click()
    expect(page.locator("#status-line")).to_contain_text("Approved with edits")
    assert served.agent.fetch(request)["answer"]["args"] == args | {"cc": ["b", "c", "d"]}


def test_a_folded_value_can_be_reached_during_an_edit(served, visit):
    request = served.agent.file(samples.approval({"amount": 500, "text": "word " * 15_000}))
    page = visit(served, request["url"])
    field(page, "Edit").check()
    expect(field(page, "amount")).to_be_visible()
    assert page.get_by_role("link", name="Read on").is_visible()


def test_half_a_date_is_undone_only_once_it_is_out_of_sight(served, visit):
    request = served.agent.file(samples.tool_calls(pay={"due": "2026-12-31"}, email={}))
    page = visit(served, request["url"])
    field(page, "Edit").first.check()
    field(page, "due").fill("2027-03-04")
    field(page, "due").press("Backspace")
    field(page, "Reject").last.check()
    assert field(page, "due").input_value() == ""
    field(page, "Approve").first.check()
    button(page, "Approve 1 call and reject 1").click()
    expect(page.locator("#status-line")).to_contain_text("Answered")


def test_rows_grow_in_a_form_that_came_after_the_page(served, visit, queue):
    served.admin.ok("PUT", f"/queues/{queue}", {"approvals_required": 2})
    request = served.agent.file(samples.approval({"to": ["kim"]}), queue=f"{queue}-eu")
    page = visit(served, request["url"])
    expect(page.locator("#placing")).to_contain_text("waiting to be placed")
    served.admin.ok("POST", "/queue-aliases", {"name": f"{queue}-eu", "queue": queue})
    field(page, "Edit").check()
    field(page, "to, new row 1").fill("lee")
    assert field(page, "to, new row 2").is_visible()
