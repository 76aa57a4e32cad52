import pytest
from playwright.sync_api import expect

from tests.browser.pages import PHONE, assert_usable, button
from tests.routing.support import fetch, submit
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    "options", [{}, {"viewport": PHONE, "color_scheme": "dark"}], ids=["wide", "phone"]
)
def test_an_admin_writes_a_route_and_it_resolves_feedback(served, visit, queue, options):
    page = visit(served, "/settings/routes/", name="admin", **options)
    page.get_by_role("link", name="New route").click()
    page.get_by_label("Name").fill(queue)
    page.get_by_label("Sources").fill(queue)
    page.get_by_label("Handlers").fill("reslove")
    button(page, "Save the route").click()
    expect(page.get_by_text("names no handler")).to_be_visible()
    assert_usable(page)

    page.get_by_label("Handlers").fill("resolve:Known issue")
    button(page, "Save the route").click()
    expect(page.get_by_text(f"{queue} is saved.")).to_be_visible()
    assert_usable(page)
    feedback_id = submit(served, source=queue)
    eventually(lambda: fetch(served, feedback_id)["resolution"] == "Known issue")

    page.get_by_role("link", name=queue).click()
    page.get_by_text(f"Remove {queue}").click()
    button(page, "Remove the route").click()
    expect(page.get_by_text(f"{queue} is removed.")).to_be_visible()
