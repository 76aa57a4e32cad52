"""A real desk and a real provider."""

import re

import httpx
import pytest

from tests.access.glewlwyd import running_glewlwyd
from tests.access.provider import CLIENT_ID, CLIENT_SECRET

pytestmark = pytest.mark.services

EMAIL = "reviewer@example.com"
_AN_HOUR_LATER = """
from django.utils import timezone
from feedback.access.models import ProviderSession
from feedback.site.tasks import check_accounts
ProviderSession.objects.update(check_at=timezone.now())
check_accounts()
"""


@pytest.fixture
def glewlwyd(tmp_path):
    with running_glewlwyd(tmp_path) as started:
        started.add(EMAIL)
        yield started


@pytest.fixture
def desk(new_desk, glewlwyd):
    made = new_desk(
        FEEDBACK_OIDC_ISSUER=glewlwyd.issuer,
        FEEDBACK_OIDC_CLIENT_ID=CLIENT_ID,
        FEEDBACK_OIDC_CLIENT_SECRET=CLIENT_SECRET,
        FEEDBACK_OIDC_TRUSTED_DOMAINS="example.com",
        FEEDBACK_SECRET_KEY="the first key" * 4,
    )
    made.env["FEEDBACK_PUBLIC_URL"] = made.url
    glewlwyd.serve_openid(f"{made.url}/sign-in/sso/callback/")
    return made.serve()


@pytest.fixture
def browser(desk):
    with httpx.Client(base_url=desk.url, follow_redirects=True) as made:
        yield made


def sign_in(browser, glewlwyd):
    there = browser.get("/sign-in/sso/", follow_redirects=False).headers["Location"]
    assert browser.get(glewlwyd.authorize(EMAIL, there)).url.path == "/"


def check(desk, **variables):
    """Returns the status with which their personal token is then answered."""
    result = desk.command("shell", "--no-imports", "-c", _AN_HOUR_LATER, **variables)
    assert result.returncode == 0, result.stderr
    return desk.reviewer.get("/requests").status_code


def test_someone_who_is_disabled_there_is_out_until_they_can_sign_in_again(desk, glewlwyd, browser):
    sign_in(browser, glewlwyd)
    assert [check(desk), check(desk)] == [200, 200]

    glewlwyd.set_enabled(EMAIL, False)
    # The manual warns of this: Glewlwyd goes on renewing a disabled user's tokens.
    assert check(desk) == 200
    glewlwyd.revoke_tokens(EMAIL)
    assert check(desk) == 401
    assert "Your account is suspended" in browser.get("/").text

    glewlwyd.set_enabled(EMAIL, True)
    sign_in(browser, glewlwyd)
    assert check(desk) == 200
    desk.assert_log_verifies()


def test_the_token_is_resealed_and_only_a_refusal_of_the_account_suspends(desk, glewlwyd, browser):
    sign_in(browser, glewlwyd)
    key, old = {"FEEDBACK_SECRET_KEY": "the next key" * 4}, desk.env["FEEDBACK_SECRET_KEY"]
    resealed = desk.command("reseal", FEEDBACK_SECRET_KEY_FALLBACKS=old, **key)
    assert re.search(r"Encrypted [1-9]", resealed.stdout), resealed.stderr
    glewlwyd.remove(EMAIL)

    # It answers both with a bare 400.
    assert check(desk, FEEDBACK_OIDC_CLIENT_SECRET="wrong", **key) == 200
    assert check(desk, **key) == 401
