import re

from playwright.sync_api import expect

from tests.browser.pages import assert_usable, button, field, press_to_decide, row, wait_for_page
from tests.reviews.console.scenes import DIALECTS
from tests.support import samples


def states(desk, queue):
    return [request["state"] for request in desk.agent.requests(queue=queue)]


def test_a_mixed_queue_is_cleared_without_the_mouse(served, visit, queue):
    for title in ("Approve me", "Edit me", "Reject me"):
        served.agent.file(samples.approval(), title=title, queue=queue)
    served.agent.file(title="Choose", options=["Post", "Courier"], queue=queue)
    page = visit(served, f"/?queue={queue}")
    for key in "jjk":
        page.keyboard.press(key)
    expect(row(page, "Approve me")).to_be_focused()
    page.keyboard.press("a")
    wait_for_page(page, "Approve me")
    assert set(states(served, queue)) == {"pending"}
    press_to_decide(page, "a")
    wait_for_page(page, "Edit me")
    expect(page.locator("#just-decided")).to_contain_text("Approve me")
    page.keyboard.press("e")
    page.keyboard.press("Tab")
    page.keyboard.type("60")
    expect(button(page, "Approve, with amount 60")).to_be_visible()
    press_to_decide(page, "Control+Enter")
    wait_for_page(page, "Reject me")
    page.keyboard.press("r")
    page.keyboard.type("a jerk?")
    press_to_decide(page, "Control+Enter")
    wait_for_page(page, "Choose")
    page.keyboard.press("e")
    page.keyboard.press("ArrowDown")
    press_to_decide(page, "Control+Enter")
    expect(page.locator("#results")).to_contain_text("All clear")
    approved, edited, rejected, chosen = (r["answer"] for r in served.agent.requests(queue=queue))
    assert (approved["approved"], edited["args"]["amount"]) == (True, 60)
    assert (rejected["approved"], rejected["comment"], chosen) == (False, "a jerk?", "Courier")


def test_arrow_keys_move_on_from_the_chosen_option(served, visit, queue):
    served.agent.file(title="Book", queue=queue, **DIALECTS["form"])
    page = visit(served, f"/?queue={queue}")
    row(page, "Book").click()
    wait_for_page(page, "Book")
    page.keyboard.press("e")
    expect(page.get_by_label("double")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("suite")).to_be_checked()


def test_a_choice_that_was_left_open_gets_the_focus(served, visit, queue):
    served.agent.file(title="Choose", options=["Post", "Courier"], queue=queue)
    page = visit(served, f"/?queue={queue}")
    row(page, "Choose").click()
    wait_for_page(page, "Choose")
    page.locator("#send").click()
    expect(page.get_by_role("radiogroup")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Post")).to_be_focused()
    assert_usable(page)


def test_a_held_or_repeated_key_does_not_reach_the_next_request(served, visit, queue):
    first, _ = (served.agent.file(title=title, queue=queue) for title in ("First", "Second"))
    page = visit(served, f"{first['url']}?queue={queue}")
    page.locator("#vote-form[data-armed]").wait_for()
    page.keyboard.down("a")
    wait_for_page(page, "Second")
    page.locator("#vote-form[data-armed]").wait_for()
    page.keyboard.down("a")  # Playwright sends this as the repeat of a key that is still down.
    page.keyboard.up("a")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.reload()
    for _ in range(4):
        page.clock.run_for(400)
        page.keyboard.press("a")
    expect(page.locator("#toast")).to_contain_text("too soon")
    page.clock.run_for(1000)
    page.keyboard.type("what")
    assert states(served, queue) == ["approved", "pending"]


def test_a_key_approves_nothing_that_is_off_screen(served, visit, queue):
    request = served.agent.file(samples.approval({"body": "line\n" * 45 + "end"}), queue=queue)
    page = visit(served, request["url"])
    press_to_decide(page, "a")
    expect(page.locator("#toast")).to_contain_text("more to read")
    press_to_decide(page, "a")
    expect(button(page, "Approve")).to_be_focused()
    assert states(served, queue) == ["pending"]
    page.keyboard.press("Enter")
    expect(page.locator("#just-decided")).to_contain_text("Approved")


def test_a_message_is_never_sent_as_an_approval_by_the_chord(served, visit, queue):
    page = visit(served, served.agent.file(queue=queue)["url"])
    field(page, "Message to the agent").fill("Certainly not")
    press_to_decide(page, "Control+Enter")
    expect(page.locator("#toast")).to_contain_text("a to approve or r to reject")
    assert states(served, queue) == ["pending"]


def test_search_help_and_turning_the_keys_off(served, visit, queue):
    for title in ("Lamp", "Rug"):
        served.agent.file(title=title, queue=queue)
    page = visit(served, f"/?queue={queue}")
    page.keyboard.type("/rug\n")
    expect(page).to_have_url(re.compile(rf"/\?q=rug&queue={queue}$"))
    page.wait_for_load_state()
    page.keyboard.type("jr")
    expect(field(page, "Message to the agent")).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    field(page, "Use one-key shortcuts").uncheck()
    page.reload()
    press_to_decide(page, "a")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert states(served, queue) == ["pending", "pending"]
