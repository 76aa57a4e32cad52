"""What scripts add to a page, and the demo."""

import re

from playwright.sync_api import expect

from tests.browser.pages import assert_usable, button, field
from tests.reviews.console.scenes import DIALECTS
from tests.support.processes import PYTHON, ROOT, free_port


def test_an_edit_with_its_changes_and_its_errors(served, visit):
    page = visit(served, served.agent.file(**DIALECTS["approval"])["url"], name="admin")
    field(page, "Edit").check()
    field(page, "amount").fill("60")
    expect(page.locator(".changes ins")).to_have_text("60")
    assert_usable(page)
    field(page, "amount").fill("sixty")
    button(page, "Review the edit").click()
    expect(field(page, "amount")).to_have_attribute("aria-invalid", "true")
    expect(field(page, "amount")).to_be_focused()


def test_times_are_in_the_viewers_zone(served, visit):
    request = served.agent.file()
    hour, minute = map(int, request["created_at"][11:16].split(":"))
    page = visit(served, request["url"], timezone_id="Asia/Tokyo", locale="en-GB")
    expect(page.locator(".details time")).to_contain_text(f"{(hour + 9) % 24:02}:{minute:02}")


def test_the_demo_signs_in_and_starts_more(new_desk, visit):
    desk = new_desk()
    demo = desk.spawn(PYTHON, ROOT / "manage.py", "demo", "--port", free_port())
    link = re.search(r"\S+/welcome/\S+", demo.wait_for_output("/welcome/").output)[0]
    page = visit(desk, link, name=None)
    waiting = page.locator(".row").count()
    button(page, "Start more requests").click()
    expect(page.locator(".row").nth(waiting)).to_be_visible()
    assert_usable(page)
