"""Team policy in a browser. Rules reach a whole project, so each here names a tool of its own."""

from playwright.sync_api import expect

from tests.browser.pages import button, field, row, wait_for_page, wait_until_live
from tests.support.samples import approval
from tests.support.team import act


def three_for_bulk(desk, queue):
    desk.admin.ok("PUT", f"/queues/{queue}", {"allow_bulk": True})
    return [desk.agent.file(approval(), title=f"Refund {name}", queue=queue) for name in "ABC"]


def states(desk, requests):
    return [desk.agent.fetch(request)["state"] for request in requests]


def test_an_admin_sets_up_over_500_needs_two_without_scripts(served, visit, queue):
    page = visit(served, "/settings/queues/new/", name="admin", java_script_enabled=False)
    field(page, "Name").fill(queue)
    field(page, "Approvals needed").fill("2")
    button(page, "Save the queue").click()
    page.goto("/settings/rules/queue/")
    field(page, "Name").fill(queue)
    field(page, "Field 1").fill("tool")
    field(page, "Value 1").fill(queue)
    button(page, "Add a condition").click()
    field(page, "Field 2").fill("args.amount")
    field(page, "Comparison 2").select_option(label="is over")
    field(page, "Send it to").select_option(queue)
    field(page, "Value 2").fill("500")
    field(page, "Value 2").press("Enter")
    expect(page.locator("main")).to_contain_text(f"args.amount is over 500, send it to {queue}")
    assert served.agent.file(approval({"amount": 501}, action=queue))["queue"] == queue


def test_a_selection_by_keyboard_survives_a_live_update_and_is_decided(served, visit, queue):
    requests = three_for_bulk(served, queue)
    page = visit(served, f"/?queue={queue}")
    wait_until_live(page)
    for key in "jxjjx":
        page.keyboard.press(key)
    page.evaluate("document.activeElement.blur()")
    act(served.second, requests[1], "claim")
    expect(row(page, "Refund B")).to_contain_text("Claimed by second")
    page.keyboard.press("b")
    wait_for_page(page, "Decide together")
    expect(page.locator(".item h2")).to_have_text(["Refund A", "Refund C"])
    page.keyboard.press("a")
    expect(button(page, "Approve 2 requests")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("2 of 2 recorded")
    assert states(served, requests) == ["approved", "pending", "approved"]


def test_a_bulk_rejection_needs_no_script_and_enter_on_a_box_decides_nothing(served, visit, queue):
    requests = three_for_bulk(served, queue)
    page = visit(served, f"/?queue={queue}", java_script_enabled=False)
    for name in "AB":
        field(page, f"Select Refund {name}").check()
    button(page, "Decide together").click()
    field(page, "Refund B").press("Enter")
    field(page, "Refund B").uncheck()
    button(page, "Reject the ticked").click()
    expect(page.locator("h1")).to_have_text("1 of 1 recorded")
    assert states(served, requests) == ["rejected", "pending", "pending"]


def test_a_half_typed_comment_sends_no_vote_and_outlives_anothers_decision(served, visit):
    request = served.agent.file(approval())
    page = visit(served, request["url"])
    button(page, "Claim").click()
    expect(page.locator("#triage")).to_contain_text("Claimed by reviewer@example.com")
    wait_until_live(page)
    page.get_by_text("Assign, or change priority").click()
    page.get_by_text("Add a comment").click()
    field(page, "Comment").fill("I rang them")
    field(page, "Comment").press("Control+Enter")
    served.second.decide(request, "reject")
    expect(page.locator("#outcome")).to_contain_text("Rejected by second@example.com")
    button(page, "Comment").click()
    expect(page.locator("#history")).to_contain_text("I rang them")
