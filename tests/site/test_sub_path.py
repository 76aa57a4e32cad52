"""A desk under a path of a site, through a real proxy that strips that path or keeps it."""

import re
from html import unescape
from urllib.parse import urljoin

import httpx
import pytest
from websockets.sync.client import connect

from feedback.client import SyncFeedbackManager
from feedback.client.signatures import read_keys
from tests.notifications.sends import subscribe
from tests.support.api import Api
from tests.support.desk import Desk
from tests.support.proxy import BASE, Proxy
from tests.support.receivers import MailServer, Receiver, html_of, text_of
from tests.support.samples import event
from tests.support.seed import PASSWORD
from tests.support.waits import eventually


@pytest.fixture(scope="module")
def desk(template, tmp_path_factory):
    smtp = MailServer().start()
    with Proxy() as proxy, Desk(template, tmp_path_factory.mktemp("proxied")) as desk:
        desk.callback(smtp.stop)
        desk.proxy, desk.smtp, proxy.upstream = proxy, smtp, desk.port
        yield desk.serve(
            FEEDBACK_PUBLIC_URL=proxy.url,
            FEEDBACK_EMAIL_URL=smtp.url,
            FEEDBACK_PRIVATE_HOSTS="127.0.0.1",
        )


@pytest.fixture(params=[True, False], ids=["stripped", "kept"])
def proxy(desk, request):
    desk.proxy.strips = request.param
    yield desk.proxy
    assert desk.proxy.strays == []


def post(browser, page, url=None, **fields):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
    return browser.post(url or page.url, data={"csrfmiddlewaretoken": token, **fields})


def new_browser(proxy):
    return httpx.Client(headers={"Origin": proxy.origin}, follow_redirects=True, timeout=30)


@pytest.fixture(scope="module")
def browser(desk):
    with new_browser(desk.proxy) as client:
        page = post(
            client, client.get(desk.proxy.url), login="admin@example.com", password=PASSWORD
        )
        assert page.url == f"{desk.proxy.url}/"
        yield client


def addresses_on(page):
    found = re.findall(r'(?:href|src|action)="([^"#]+)', page.text)
    return {urljoin(str(page.url), unescape(each)) for each in found}


def test_every_link_file_and_form_stays_under_the_path(desk, proxy, browser):
    request = desk.agent.file()
    inbox, account = browser.get(f"{proxy.url}/"), browser.get(f"{proxy.url}/settings")
    assert request["url"] in addresses_on(inbox)

    pages = [browser.get(url) for url in addresses_on(inbox) | addresses_on(account)]
    pages.append(browser.get(f"{proxy.url}/nothing/"))

    assert {page.status_code for page in pages[:-1]} <= {200, 405}
    html = [page for page in pages if "html" in page.headers["content-type"]]
    assert all(url.startswith(f"{proxy.url}/") for page in html for url in addresses_on(page))


def test_a_form_is_checked_redirects_and_keeps_its_cookies_under_the_path(proxy, browser):
    page, url = browser.get(f"{proxy.url}/settings/"), f"{proxy.url}/settings/email/preference/"

    saved = post(browser, page, url, frequency="at_once")

    assert (saved.url.path, "is saved" in saved.text) == (f"{BASE}/settings/", True)
    assert f"Path={BASE};" in saved.history[0].headers["set-cookie"]
    assert {cookie.path for cookie in browser.cookies.jar} == {BASE}
    assert browser.post(url, data={"frequency": "never"}).status_code == 403


def test_the_websocket_brings_news(desk, proxy, browser):
    cookie = {"Cookie": f"desk_session={browser.cookies['desk_session']}"}
    url = f"{proxy.url.replace('http', 'ws')}/ws/projects/default/"
    with connect(url, origin=proxy.origin, additional_headers=cookie, proxy=None) as socket:
        request = desk.agent.file()
        assert any(request["id"] in message for message in socket)


def test_the_api_its_document_and_the_client_work_under_the_path(desk, proxy):
    with Api(proxy.url, desk.agent.secret) as agent:
        request = agent.file()
        assert request["url"] == f"{proxy.url}/requests/{request['id']}/"
        assert f"{BASE}/api/v1/requests" in agent.ok("GET", "/openapi.json")["paths"]
        assert agent.post("/feedback/batch", content='{"items": []}' + " " * 2**21).is_success
        assert "feedback_desk_workers 1" in desk.auditor.get(f"{proxy.url}/metrics").text
    assert SyncFeedbackManager(proxy.url, desk.agent.secret).submit(**event()).status == "received"
    assert httpx.get(f"{desk.url}/healthz").is_success


def test_the_public_keys_are_under_the_path(desk, proxy):
    (key,) = read_keys(proxy.url)["keys"]
    assert httpx.get(f"{proxy.url}/.well-known/jwks.json").json()["keys"] == [key]


def test_a_one_time_link_leads_to_the_inbox(desk, proxy, browser):
    members = browser.get(f"{proxy.url}/settings/members/")
    name = f"new-{proxy.strips}".lower()
    post(browser, members, email=f"{name}@example.com", role="auditor")
    (mail,) = eventually(lambda: desk.smtp.to(name))
    link = re.search(rf"{proxy.url}/welcome/[\w-]+/", text_of(mail))[0]

    with new_browser(proxy) as invited:
        page = post(invited, invited.get(link), password=PASSWORD, again=PASSWORD)

    assert (page.url, page.status_code) == (f"{proxy.url}/", 200)


def test_links_in_mail_and_webhooks_lead_to_the_request(desk, browser):
    receiver = Receiver().start()
    desk.callback(receiver.stop)
    subscribe(desk.admin, receiver)
    request = desk.agent.file(title="Follow me")

    mail = eventually(lambda: [m for m in desk.smtp.mails if "Follow me" in text_of(m)])[0]

    links = set(re.findall(r"http://[^\s\"]+", text_of(mail) + html_of(mail)))
    assert receiver.wait_for(1)[0].json["url"] == request["url"]
    assert request["url"] in links
    assert {browser.get(link).status_code for link in links} == {200}
    assert desk.proxy.strays == []
