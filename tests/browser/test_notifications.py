import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.browser.pages import PHONE, assert_usable, button, field, row, wait_until_live
from tests.support.desk import Desk
from tests.support.proxy import Proxy
from tests.support.receivers import MailServer, Receiver, html_of
from tests.support.seed import PASSWORD
from tests.support.waits import eventually


@pytest.fixture(scope="module")
def desk(template, tmp_path_factory):
    """Behind a proxy, on a sub-path, so that each page here is checked there too."""
    with Proxy() as proxy, Desk(template, tmp_path_factory.mktemp("proxied")) as desk:
        desk.smtp, desk.receiver = MailServer().start(), Receiver().start()
        desk.callback(desk.smtp.stop)
        desk.callback(desk.receiver.stop)
        desk.proxy, proxy.upstream = proxy, desk.port
        yield desk.serve(
            FEEDBACK_PUBLIC_URL=proxy.url,
            FEEDBACK_EMAIL_URL=desk.smtp.url,
            FEEDBACK_PRIVATE_HOSTS="127.0.0.1",
        )
        assert proxy.strays == []


def sign_in_here(page, name):
    page.get_by_label("Email").fill(f"{name}@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()


def follow(page, name):
    page.get_by_role("link", name=name).click()


@pytest.mark.parametrize("strips", [True, False], ids=["stripped", "kept"])
def test_a_mail_leads_through_sign_in_to_a_decision_and_a_live_inbox(desk, visit, strips):
    desk.proxy.strips = strips
    desk.smtp.mails.clear()
    request = desk.agent.file({"amount": 80}, title="Refund it?")
    page = visit(desk, "about:blank", name=None, viewport=PHONE)
    page.set_content(html_of(eventually(lambda: desk.smtp.to("reviewer"))[0]))
    assert_usable(page)

    follow(page, "Open the request")
    sign_in_here(page, "reviewer")
    expect(page).to_have_url(request["url"])
    wait_until_live(page)
    page.locator("#send").click()
    assert desk.agent.fetch(request, wait=30)["state"] == "approved"

    follow(page, "Feedback Desk")
    expect(page).to_have_url(f"{desk.proxy.url}/")
    wait_until_live(page)
    news = desk.agent.file(title=f"News {strips}")
    expect(row(page, news["title"])).to_be_visible()
    eventually(lambda: len(desk.smtp.mails) == 6)


def test_an_admin_adds_an_endpoint_tests_it_and_mends_a_failed_send(desk, visit):
    page = visit(desk, f"{desk.proxy.url}/settings/webhooks/", name=None)
    sign_in_here(page, "admin")
    field(page, "Name").fill("crm")
    field(page, "URL").fill(desk.receiver.url)
    assert_usable(page)
    button(page, "Add the endpoint").click()
    secret = page.locator(".shown-once code").inner_text()

    button(page, "Send a test").click()
    expect(page.locator(".lines .badge")).to_have_text("Sent")
    assert Webhook(secret).verify(desk.receiver.calls[0].body, desk.receiver.calls[0].headers)

    desk.receiver.replies = [(400,)]
    desk.agent.file()
    eventually(lambda: desk.admin.ok("GET", "/sends/failed")["items"])
    page.reload()
    assert_usable(page)

    follow(page, "Channels")
    button(page, "Send a test by Email").click()
    expect(page.get_by_role("region", name="Email")).to_contain_text("Sent")
    assert_usable(page)

    follow(page, "1 failing")
    assert_usable(page)
    button(page, "Retry").click()
    assert desk.receiver.wait_for(3)[2].body == desk.receiver.calls[1].body
