"""The two pages in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import chromium, sign_ins, visit  # noqa: F401
from tests.browser.pages import assert_usable, button

pytestmark = pytest.mark.browser


def test_an_admin_checks_the_set_up(visit, slack, desk):  # noqa: F811
    outside = slack.new_channel(is_member=False)
    desk.admin.ok("PUT", "/queues/a-first", {"slack_channel": outside})
    page = visit(desk, "/settings/channels/slack/", name="admin")
    button(page, "Check the set-up").click()

    expect(page.locator("li", has_text=outside).last).to_contain_text("Invite the app")
    assert_usable(page)


def test_a_member_links_their_account(visit, team):  # noqa: F811
    page = visit(team.desk, "/settings/", name="admin")
    page.get_by_role("link", name="Your Slack").click()
    assert_usable(page)
    button(page, "Get a code").click()
    assert_usable(page)

    team.person("U0ADMIN").type(page.locator(".command code").inner_text().removeprefix("/desk "))
    page.get_by_role("link", name="I have sent it").click()
    assert_usable(page)
    button(page, "Yes, link it").click()

    expect(page.locator("main h2")).to_have_text("Your Slack account is linked")
    button(page, "Unlink").click()
    expect(page.locator("main h2")).to_have_text("Decide from Slack")
