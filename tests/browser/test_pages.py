"""Every page, checked by axe in both themes and at both widths."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import assert_usable, button, field
from tests.reviews.console.scenes import DIALECTS, OUTCOMES, PausedThread, question
from tests.support import samples
from tests.support.processes import PYTHON, ROOT, free_port
from tests.support.seed import PASSWORD

pytestmark = pytest.mark.browser


def test_a_new_desk_from_its_first_link_to_its_settings(new_desk, visit, tmp_path):
    desk = new_desk(FEEDBACK_DATA_DIR=tmp_path, FEEDBACK_DATABASE_URL="").serve()
    link = re.search(r"\S+/welcome/\S+", desk.server.wait_for_output("/welcome/").output)[0]
    page = visit(desk, name=None)
    button(page, "Sign in").wait_for()
    assert_usable(page)
    page.goto(link)
    assert_usable(page)
    field(page, "Email").fill("first@example.com")
    for label in ("Password", "Password again"):
        field(page, label).fill(PASSWORD)
    button(page, "Create the account").click()
    expect(page.locator("main")).to_contain_text(f"export FEEDBACK_URL={desk.url}")
    assert_usable(page)
    for path in ("/graphs/", "/settings/", "/settings/password/", "/nowhere/", link):
        page.goto(path)
        assert_usable(page)
    page.goto("/settings/keys/")
    field(page, "Name").fill("bot")
    button(page, "Make the key").click()
    expect(page.locator(".shown-once")).to_contain_text("fdk_")
    assert_usable(page)
    page.goto("/settings/members/")
    field(page, "Email").fill("a.rather.long.address.for.a.narrow.screen@example.com")
    button(page, "Add").click()
    invitation = page.locator(".shown-once code").inner_text()
    assert_usable(page)
    page.goto(invitation)
    assert_usable(page)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect(served, visit, dialect):
    assert_usable(visit(served, served.agent.file(**DIALECTS[dialect])["url"]))


def test_an_edit_with_its_changes_and_its_errors(served, visit):
    page = visit(served, served.agent.file(**DIALECTS["approval"])["url"], name="admin")
    field(page, "Edit").check()
    field(page, "amount").fill("60")
    expect(page.locator(".changes ins")).to_have_text("60")
    assert_usable(page)
    field(page, "amount").fill("sixty")
    button(page, "Approve with edits").click()
    expect(field(page, "amount")).to_have_attribute("aria-invalid", "true")
    expect(field(page, "amount")).to_be_focused()
    assert_usable(page)


def test_outcomes_and_a_crowded_inbox(served, visit, queue):
    page = visit(served)
    for outcome in (OUTCOMES["Finished"], OUTCOMES["Delivery failed"], None):
        thread = PausedThread(served.agent, question(queue=queue))
        served.reviewer.decide(thread.request, "edit", value=samples.REFUND | {"amount": 1})
        if outcome:
            thread.deliver(question("next", queue=queue, priority="urgent"), **outcome)
        page.goto(thread.request["url"])
        assert_usable(page)
    for path in ("/graphs/", f"/?view=decided&queue={queue}", f"/?queue={queue}"):
        page.goto(path)
        assert_usable(page)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert_usable(page)


def test_long_and_right_to_left_text_under_a_proposal(served, visit, queue):
    served.admin.ok("PUT", f"/queues/{queue}", {"approvals_required": 2})
    args = {"k" * 200: "x" * 2000, "body": "مرحبا بالعالم\u202e " * 40, "deep": samples.nested(9)}
    prompt = samples.approval(args, description=f"|a|b|\n|-|-|\n|{'y' * 300}|z|")
    request = served.agent.file(prompt, title="طلب " + "w" * 900, queue=queue)
    served.second.decide(request, "edit", value=args | {"body": "مرحبا"}, comment="c" * 500)
    page = visit(served, request["url"])
    assert_usable(page)
    page.goto(f"/?queue={queue}")
    assert_usable(page)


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
