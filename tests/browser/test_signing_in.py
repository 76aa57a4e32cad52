"""A real desk under a path, with a provider on another origin, a mail server and Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.access.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.support.desk import Desk
from tests.support.proxy import Proxy
from tests.support.receivers import MailServer, text_of
from tests.support.waits import eventually


@pytest.fixture(scope="module")
def desk(template, tmp_path_factory):
    smtp = MailServer().start()
    with Provider() as provider, Proxy() as proxy:
        variables = {
            "FEEDBACK_PUBLIC_URL": proxy.url,
            "FEEDBACK_EMAIL_URL": smtp.url,
            "FEEDBACK_OIDC_ISSUER": provider.issuer,
            "FEEDBACK_OIDC_CLIENT_ID": CLIENT_ID,
            "FEEDBACK_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "FEEDBACK_OIDC_NAME": "Acme ID",
        }
        with Desk(template, tmp_path_factory.mktemp("sso"), **variables) as made:
            proxy.upstream, proxy.strips = made.port, True
            made.provider, made.proxy, made.smtp = provider, proxy, smtp
            yield made.serve()
    smtp.stop()


def test_the_provider_signs_in_under_the_csp_and_a_path(desk, visit):
    desk.provider.knows("stranger@example.com")
    page = visit(desk, f"{desk.proxy.url}/settings/keys/", name=None)
    page.get_by_role("link", name="Continue with Acme ID").click()
    expect(page.get_by_role("heading", name="You are not a member")).to_be_visible()

    desk.provider.knows("admin@example.com")
    page.goto(f"{desk.proxy.url}/settings/keys/")
    page.get_by_role("link", name="Continue with Acme ID").click()
    expect(page).to_have_url(f"{desk.proxy.url}/settings/keys/")
    assert desk.proxy.strays == []


def test_a_forgotten_password_is_reset_by_mail(desk, visit):
    page = visit(desk, f"{desk.proxy.url}/", name=None)
    page.get_by_role("link", name="Forgot your password?").click()
    page.get_by_label("Email").fill("second@example.com")
    page.get_by_role("button", name="Send the link").click()
    (mail,) = eventually(lambda: desk.smtp.to("second"))
    link = re.search(r"\S+/welcome/\S+", text_of(mail))[0]

    page.goto(link)
    for label in ("Password", "Password again"):
        page.get_by_label(label, exact=True).fill("a quite different one")
    page.get_by_role("button", name="Save and sign in").click()

    expect(page).to_have_url(f"{desk.proxy.url}/")
    assert link.split("/")[-2] not in desk.server.output
