"""Google, Entra and authentik, as their documents describe them."""

import pytest

from feedback.access.models import ProviderSession
from feedback.access.sso import vendors
from tests.access.sign_ins import assert_refused, sign_in

GOOGLE, ENTRA = "https://accounts.google.com", "https://login.microsoftonline.com/tenant/v2.0"
OTHER = "https://id.example.com/application/o/desk"


@pytest.mark.parametrize(
    ("issuer", "domain", "claims", "is_vouched_for"),
    [
        (GOOGLE, "gmail.com", {"email_verified": True}, True),
        (GOOGLE, "other.example", {"email_verified": True, "hd": "acme.example"}, True),
        (GOOGLE, "other.example", {"email_verified": False, "hd": "other.example"}, False),
        (GOOGLE, "notgmail.com", {"email_verified": True}, False),
        (GOOGLE, "trusted.example", {"email_verified": True}, False),
        (ENTRA, "other.example", {"xms_edov": True}, True),
        (ENTRA, "other.example", {"xms_edov": "1"}, True),
        (ENTRA, "other.example", {}, False),
        (ENTRA, "trusted.example", {}, True),
        (ENTRA, "trusted.example", {"xms_edov": False}, False),
        (OTHER, "trusted.example", {"email_verified": False}, True),
        (OTHER, "sub.trusted.example", {"email_verified": False}, False),
        (OTHER, "other.example", {"email_verified": "false", "hd": "other.example"}, False),
        (OTHER, "other.example", {"email_verified": "true"}, True),
    ],
)
def test_whose_word_on_an_address_is_taken(settings, issuer, domain, claims, is_vouched_for):
    settings.OIDC_ISSUER, settings.OIDC_TRUSTED_DOMAINS = issuer, ["trusted.example"]
    assert vendors.vouches_for(f"kim@{domain}", claims) is is_vouched_for


def test_google_needs_hd_and_is_asked_for_a_refresh_token_in_its_own_way(
    provider, kim, monkeypatch
):
    monkeypatch.setattr(vendors, "GOOGLE_HOSTS", {"127.0.0.1"})
    assert_refused(403, "only for Gmail and Google Workspace")
    provider.knows(kim.email, hd=kim.email.partition("@")[2])
    provider.claims = {"iss": "127.0.0.1"}

    assert sign_in().url == "/"

    asked = provider.asked[-1]
    assert (asked["access_type"], asked["prompt"]) == ("offline", "consent")
    assert "offline_access" not in asked["scope"]
    assert ProviderSession.objects.get(user=kim.user).sealed_token


def test_entra_is_never_asked_for_user_info(provider, kim, monkeypatch):
    monkeypatch.setattr(vendors, "ENTRA_HOSTS", {"127.0.0.1"})
    provider.knows(kim.email, email_verified=None)
    assert_refused(403, "not verified")
    provider.knows(kim.email, email_verified=None, xms_edov=True)
    assert (sign_in().url, "/userinfo" in provider.paths) == ("/", False)


def test_authentiks_people_get_in_by_a_trusted_domain(provider, kim, settings):
    provider.knows(kim.email, email_verified=False)
    assert_refused(403, "FEEDBACK_OIDC_TRUSTED_DOMAINS")
    settings.OIDC_TRUSTED_DOMAINS = [kim.email.partition("@")[2]]
    assert sign_in().url == "/"
