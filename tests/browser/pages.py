"""Steps and checks that the browser tests share."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.seed import PASSWORD

PHONE = {"width": 360, "height": 740}
_RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]


def sign_in(page, name):
    page.goto("/sign-in/")
    page.get_by_label("Email").fill(f"{name}@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.locator("h1")).to_have_text("Inbox")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def row(page, title):
    return page.locator(".row", has_text=title)


def wait_until_live(page):
    expect(page.locator("#connection")).to_have_text("Live")


def press_to_decide(page, key):
    """A key decides only once the keyboard has been quiet."""
    page.locator("#ballot[data-armed]").wait_for()
    page.keyboard.press(key)


def assert_usable(page):
    """Accessible when light and wide, and when dark and narrow, with nothing off to the side."""
    for scheme, size in (("dark", PHONE), ("light", {"width": 1280, "height": 720})):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size(size)
        results = Axe().run(page, options={"runOnly": _RULES, "resultTypes": ["violations"]})
        assert results.violations_count == 0, f"{page.url}\n{results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], page.url
