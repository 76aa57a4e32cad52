"""Reload, Back, a double click and a second tab, as a real browser does them."""

import pytest
from playwright.sync_api import expect

from tests.browser.pages import assert_usable, button, wait_until_live
from tests.support.api import Api

KEYS = "/settings/keys/"


def secret_on(page):
    return page.locator(".shown-once code").inner_text()


def works(desk, secret):
    return Api(desk.url, secret).get("/requests").status_code == 200


def open_rotation(page, name):
    line = page.get_by_role("listitem").filter(has_text=name)
    line.locator("summary", has_text="Rotate").click()
    line.get_by_label("The old secret stops").select_option("0")
    return line.get_by_role("button", name="Make a new secret")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_key_is_made_and_rotated_once(served, visit, queue, scripts):
    page = visit(served, KEYS, name="admin", java_script_enabled=scripts)
    page.get_by_label("Name").fill(queue)
    button(page, "Make the key").dblclick()
    made = secret_on(page)
    page.reload()
    assert secret_on(page) == made
    expect(page.get_by_role("listitem").filter(has_text=queue)).to_have_count(1)

    other_tab = visit(served, KEYS, name="admin")
    open_rotation(page, queue).dblclick()
    page.wait_for_url("**/rotate/*")
    rotated = secret_on(page)
    page.reload()
    assert secret_on(page) == rotated

    open_rotation(other_tab, queue).click()
    expect(other_tab.get_by_text("Nothing was rotated.")).to_be_visible()
    assert (works(served, made), works(served, rotated)) == (False, True)


def test_a_second_click_after_a_lost_reply_makes_no_second_key(served, visit, queue):
    def lose_the_reply(route):
        if route.request.method != "POST":
            return route.fallback()
        route.fetch()
        return route.fulfill(status=204)

    page = visit(served, KEYS, name="admin")
    page.get_by_label("Name").fill(queue)
    page.route("**/keys/*", lose_the_reply)
    with page.expect_response(lambda reply: reply.status == 204):
        button(page, "Make the key").click()
    page.unroute("**/keys/*")
    # A live update renews the CSRF tokens of the page's forms.
    token = page.locator("[name=csrfmiddlewaretoken]").first
    before = token.input_value()
    served.admin.ok("PUT", f"/queues/{queue}", {})
    expect(token).not_to_have_value(before)

    button(page, "Make the key").click()
    assert works(served, secret_on(page))
    expect(page.get_by_role("listitem").filter(has_text=queue)).to_have_count(1)


def test_going_back_to_a_secret_does_not_replace_it(served, visit, queue):
    page = visit(served, "/settings/sources/", name="admin")
    page.get_by_label("Name").fill(queue)
    button(page, "Add the source").click()
    added = secret_on(page)
    button(page, "Rotate the secret").click()
    page.wait_for_url("**/rotate/*")
    rotated = secret_on(page)
    page.goto("/settings/")
    # The browser keeps no copy of the page, so it asks to send the form again.
    with pytest.raises(Exception, match="ERR_CACHE_MISS"):
        page.go_back()
    page.wait_for_url("chrome-error://**")
    page.reload()
    assert secret_on(page) == rotated != added


def test_a_queue_form_in_an_older_tab_keeps_the_second_approval(served, visit, queue):
    admin = served.admin
    admin.ok("PUT", f"/queues/{queue}", {})
    page = visit(served, "/settings/queues/", name="admin")
    page.get_by_role("link", name=queue).click()
    page.get_by_label("Remind after").fill("4h")
    admin.ok("PUT", f"/queues/{queue}", {"approvals_required": 2})

    button(page, "Save the queue").click()
    expect(page.get_by_role("alert")).to_contain_text("“Approvals needed” went from 1 to 2")
    wait_until_live(page)  # A script ignores the second click.
    assert_usable(page)
    button(page, "Save the queue").dblclick()
    expect(page.get_by_text("is saved.")).to_be_visible()
    saved = admin.ok("GET", f"/queues/{queue}")
    assert (saved["approvals_required"], saved["remind_after"]) == (2, 4 * 3600)

    page.get_by_role("link", name=queue).click()
    page.wait_for_url("**/queues/*/*")  # Until its scripts run, a page does not notice typing.
    page.get_by_label("Remind after").fill("5h")
    admin.ok("DELETE", f"/queues/{queue}")
    expect(page.locator("#connection")).to_have_text("No longer here")
    button(page, "Save the queue").click()
    expect(page.get_by_role("heading", name="This has been removed")).to_be_visible()
    expect(page.locator("#connection")).to_have_text("No longer here")
    expect(page.get_by_text("5h", exact=True)).to_be_visible()
    assert_usable(page)
