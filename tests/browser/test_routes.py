from playwright.sync_api import expect

from tests.browser.pages import button
from tests.routing.support import fetch, submit
from tests.support.waits import eventually


def test_an_admin_writes_a_route_and_it_resolves_feedback(served, visit, queue):
    page = visit(served, "/settings/routes/", name="admin")
    page.get_by_role("link", name="New route").click()
    page.get_by_label("Name").fill(queue)
    page.get_by_label("Sources").fill(queue)
    page.get_by_label("Handlers").fill("reslove")
    button(page, "Save the route").click()
    expect(page.get_by_text("names no handler")).to_be_visible()

    page.get_by_label("Handlers").fill("resolve:Known issue")
    button(page, "Save the route").click()
    expect(page.get_by_text(f"{queue} is saved.")).to_be_visible()
    feedback_id = submit(served, source=queue)
    eventually(lambda: fetch(served, feedback_id)["resolution"] == "Known issue")

    page.get_by_role("link", name=queue).click()
    page.get_by_text("Remove", exact=True).click()
    button(page, "Remove the route").click()
    expect(page.get_by_text(f"{queue} is removed.")).to_be_visible()
