"""Files in a real browser."""

from playwright.sync_api import expect

from tests.browser.pages import assert_usable, button, press_to_decide
from tests.support import samples
from tests.support.files import HTML, PNG, SVG, attached, one_of_each


def test_a_reviewer_sees_opens_and_saves_files_and_none_runs_script(served, visit, queue):
    disguised = [attached("a.png", HTML, media_type="image/png"), attached("b.html", PNG + HTML)]
    files = [*one_of_each(), *disguised, attached("c.xml", SVG)]
    request = served.agent.file(samples.approval(), queue=queue, attachments=files)
    page, asked_for = visit(served), []
    page.context.on("request", lambda call: asked_for.append(call.url))
    page.goto(f"/requests/{request['id']}/")

    photo = page.get_by_role("link", name="photo.png").locator("img")
    expect(photo).to_have_js_property("naturalWidth", 64)
    expect(page.get_by_role("group", name="carrier.log")).to_contain_text("00001 scanned")
    press_to_decide(page, "a")
    expect(page.get_by_text("There is more to read.")).to_be_attached()
    assert_usable(page)

    for name, content_type in (
        ("Open a.png", "text/plain"),
        ("Open c.xml", "text/plain"),
        ("b.html", "image/png"),
    ):
        with page.expect_popup() as opening:
            page.get_by_role("link", name=name).press("Enter")
        opening.value.wait_for_load_state()
        assert opening.value.evaluate("[document.contentType, origin]") == [content_type, "null"]
        opening.value.close()
    with page.expect_popup() as opening:
        page.get_by_role("link", name="Open invoice.pdf").click()
    opening.value.wait_for_function("document.contentType === 'application/pdf'")
    opening.value.close()
    with page.expect_download() as saving:
        page.get_by_role("link", name="Download logo.svg").click()
    assert (saving.value.suggested_filename, saving.value.path().read_bytes()) == ("logo.svg", SVG)

    button(page, "Approve").click()
    expect(page.locator("#status-line")).to_contain_text("Approved")
    expect(photo).to_be_visible()
    assert [url for url in asked_for if "?ran" in url or "shop.example" in url] == []
