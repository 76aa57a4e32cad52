"""Pages that stay open while what they show is still happening."""

from playwright.sync_api import expect

from tests.browser.pages import PHONE, assert_usable, button, field, wait_until_live
from tests.reviews.console.scenes import OUTCOMES, PausedThread, question
from tests.routing.support import submit


def test_bulk_results_follow_the_deliveries_and_the_admins_sections_keep_to_one_row(
    served, visit, queue
):
    served.admin.ok("PUT", f"/queues/{queue}", {"allow_bulk": True})
    threads = [PausedThread(served.agent, question(queue=queue)) for _ in range(2)]
    ids = "&".join(f"id={thread.request['id']}" for thread in threads)
    page = visit(served, f"/bulk/?{ids}", name="admin")
    page.locator("#approve-all").click()
    badges, failures = page.locator("#outcomes .badge"), ["Delivery failed", "Tool failed"]
    expect(badges).to_have_text(["Waiting to resume"] * 2)
    for thread, label in zip(threads, failures, strict=True):
        thread.deliver(**OUTCOMES[label])
    expect(badges).to_have_text(failures)
    page.reload()
    expect(page.locator("#flagged")).to_contain_text("2 of these need attention")
    assert_usable(page)

    page.set_viewport_size(PHONE)
    for path in ("/", "/admin/"):
        page.goto(path)
        links = page.get_by_role("navigation", name="Sections").get_by_role("link").all()
        assert len({link.bounding_box()["y"] for link in links}) == 1


def test_an_open_event_follows_its_handler_and_a_stale_move_keeps_its_text(new_desk, visit):
    desk = new_desk(FEEDBACK_HANDLERS="tracker=tests.routing.troubled.FailsOnce").serve()
    desk.admin.ok("PUT", "/routes/all", {"handlers": ["tracker"]})
    feedback_id = submit(desk)
    watching, typing = (visit(desk, f"/feedback/{feedback_id}/", name="admin") for _ in range(2))
    wait_until_live(watching)
    expect(watching.locator("#handlers")).to_contain_text("Failed")
    field(typing, "Resolution").fill("Mine")
    button(typing, "Retry").click()

    for page in (watching, typing):
        expect(page.locator("#handlers")).to_contain_text("Handled it")
        expect(button(page, "Resolve")).to_be_visible()
    expect(field(typing, "Resolution")).to_have_value("Mine")
    stale = visit(desk, f"/feedback/{feedback_id}/", name="admin", java_script_enabled=False)
    field(stale, "Resolution").fill("Mine too")
    field(watching, "Resolution").fill("Theirs")
    button(watching, "Resolve").click()
    expect(watching.locator("#status-line")).to_contain_text("Resolved")
    button(stale, "Resolve").click()

    expect(stale.get_by_role("alert")).to_contain_text("has been resolved since you opened it")
    expect(stale.get_by_role("alert")).to_contain_text("Your resolution: Mine too")
    typing.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(typing.get_by_role("alert")).to_contain_text("what you typed cannot be saved")
    expect(field(typing, "Resolution")).to_have_value("Mine")
    assert desk.agent.ok("GET", f"/feedback/{feedback_id}")["resolution"] == "Theirs"
    assert_usable(typing)
