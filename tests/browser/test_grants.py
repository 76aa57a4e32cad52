"""Allowing the like of a call, with the page's scripts running."""

from playwright.sync_api import expect

from tests.browser.pages import assert_usable, button, field
from tests.support.samples import REFUND, approval


def test_a_grant_is_described_as_it_is_chosen_and_outlasts_a_reload(served, visit, queue):
    def ask(amount):
        prompt, context = approval(REFUND | {"amount": amount}), {"thread_id": queue}
        return served.agent.file(prompt, queue=queue, execution_context=context)

    served.admin.ok("PUT", f"/queues/{queue}", {"longest_grant": 8 * 3600})
    page = visit(served, ask(80)["url"])
    expect(field(page, "For")).to_be_hidden()
    page.get_by_label("Also allow the like").check()
    page.locator("[data-grant]").get_by_label("amount").select_option("at_most")
    expect(page.locator("#grant-preview")).to_contain_text("amount is from 0 to 80")
    page.reload()
    expect(page.locator("#grant-preview")).to_contain_text("For 1 hour")
    assert_usable(page)
    button(page, "Approve and allow the like").dblclick()
    expect(page.locator("#outcome")).to_contain_text("This approval also allowed the like")

    page.goto(ask(5)["url"])
    expect(page.locator("#outcome")).to_contain_text("No person looked at this request")
    assert_usable(page)
    button(page, "Revoke the grant for refund").click()
    expect(page.get_by_text("The grant has ended.")).to_be_visible()
    assert ask(5)["state"] == "pending"
