"""Steps and checks that the browser tests share."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.seed import PASSWORD

PHONE = {"width": 360, "height": 740}
WIDE = {"width": 1280, "height": 720}
_RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
_VIOLATIONS = """async (runOnly) => {
  const { violations } = await axe.run({ runOnly, resultTypes: ["violations"], preload: false });
  return violations.map(({ id, nodes: [at] }) => `${id} at ${at.target}: ${at.failureSummary}`);
}"""
_OVERFLOW = """() => {
  const { scrollWidth, clientWidth } = document.documentElement;
  const faults = scrollWidth > clientWidth ? [`the page is ${scrollWidth} px wide`] : [];
  for (const menu of document.querySelectorAll(".menu:not([open])")) {
    menu.open = true;
    const { left, right } = menu.querySelector(".menu-items").getBoundingClientRect();
    if (left < 0 || right > clientWidth) faults.push(`${menu.innerText.slice(0, 30)} is cut off`);
    menu.open = false;
  }
  return faults;
}"""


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


def wait_for_page(page, title):
    """A page shows its title before its scripts have run, and until then it ignores shortcuts."""
    expect(page.locator("h1")).to_have_text(title)
    page.wait_for_load_state()


def wait_until_live(page):
    expect(page.locator("#connection")).to_have_text("Live")


def press_to_decide(page, key):
    """A key decides only once the keyboard has been quiet."""
    page.locator("#vote-form[data-armed]").wait_for()
    page.keyboard.press(key)


def faults_of(page, scheme, size):
    """What axe objects to in one theme and at one size, and what is off to the side."""
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    page.set_viewport_size(size)
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    return [*page.evaluate(_VIOLATIONS, _RULES), *overflow_of(page, size)]


def overflow_of(page, size):
    page.set_viewport_size(size)
    return page.evaluate(_OVERFLOW)


def assert_usable(page):
    """For a state that the sweep does not reach."""
    assert faults_of(page, "dark", PHONE) + faults_of(page, "light", WIDE) == [], page.url
