import runpy

import pytest

from feedback.client.errors import Misconfigured
from feedback.site.settings import environment, mail, sign_in


@pytest.fixture
def given(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"FEEDBACK_{name}", value)

    return set_all


def mail_settings():
    return runpy.run_path(mail.__file__)


def test_the_email_url_gives_a_bounded_mailer_and_a_sender(given):
    given(EMAIL_URL="smtp+tls://desk%40example.com:p%2Fw+d@mail.example.com:2587")
    made = mail_settings()

    assert made["DEFAULT_FROM_EMAIL"] == "Feedback Desk <desk@example.com>"
    assert made["MAILERS"]["default"]["OPTIONS"] == {
        "host": "mail.example.com",
        "port": 2587,
        "use_tls": True,
        "username": "desk@example.com",
        "password": "p/w+d",
        "timeout": 10,
    }


def test_the_demo_has_no_mailer(given):
    given(EMAIL_URL="smtp://mail.example.com", DEMO="1")
    assert mail_settings()["MAILERS"] == {}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("EMAIL_URL", f"{start}u:hunter2@h") for start in ("http://", "", "smtp://[")],
        *[("EMAIL_URL", f"smtp://u:hunter2{end}") for end in ("@h:x", "/x@h", "@", "@h?tls=1")],
        *[("EMAIL_FROM", sender) for sender in ("desk", "a@b\nBcc: c@d", "a@b, c@d")],
    ],
)
def test_a_bad_mail_setting_is_named_and_not_quoted(given, name, value):
    given(**{name: value})
    with pytest.raises(Misconfigured, match=f"FEEDBACK_{name}") as refusal:
        mail_settings()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "origin", "base"),
    [
        ("https://Example.com:443/tools/desk/", "https://example.com", "/tools/desk"),
        ("http://example.com:8080/", "http://example.com:8080", ""),
    ],
)
def test_the_public_url_is_an_origin_as_browsers_send_it_and_a_path(given, url, origin, base):
    given(PUBLIC_URL=url)
    assert (environment.public_origin(), environment.base_path()) == (origin, base)


@pytest.mark.parametrize("rest", ["u@h", "h?a", "h/a?b", "h/a#b", "h//a", "h/../a", "h/a;b", "h/é"])
def test_a_public_url_that_links_cannot_be_built_on_is_refused(given, rest):
    given(PUBLIC_URL=f"https://{rest}")
    with pytest.raises(Misconfigured, match="FEEDBACK_PUBLIC_URL"):
        environment.base_path()


def test_a_metrics_token_that_could_be_guessed_is_refused(given):
    given(METRICS_TOKEN="short")
    with pytest.raises(Misconfigured, match="FEEDBACK_METRICS_TOKEN"):
        environment.metrics_token()


PROVIDER = {"OIDC_ISSUER": "https://id.example.com", "OIDC_CLIENT_ID": "desk"}


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"OIDC_CLIENT_ID": "desk"}, "OIDC_ISSUER"),
        (PROVIDER | {"OIDC_CLIENT_ID": ""}, "OIDC_CLIENT_ID"),
        (PROVIDER | {"OIDC_ISSUER": "http://id.example.com"}, "OIDC_ISSUER"),
        (PROVIDER | {"OIDC_ISSUER": "https://["}, "OIDC_ISSUER"),
        (PROVIDER | {"OIDC_ISSUER": "https://id.example.com/" + "x" * 200}, "OIDC_ISSUER"),
        (PROVIDER | {"OIDC_ONLY": "maybe"}, "OIDC_ONLY"),
        ({"OIDC_ONLY": "1"}, "OIDC_ONLY"),
        ({"SESSION_HOURS": "0"}, "SESSION_HOURS"),
    ],
)
def test_a_sign_in_setting_that_cannot_work_is_named(given, variables, named):
    given(**variables)
    with pytest.raises(Misconfigured, match=f"^FEEDBACK_{named}"):
        runpy.run_path(sign_in.__file__)


def test_the_issuer_may_be_given_as_its_discovery_address(given):
    given(**PROVIDER | {"OIDC_ISSUER": "https://id.example.com/a/.well-known/openid-configuration"})
    assert runpy.run_path(sign_in.__file__)["OIDC_ISSUER"] == "https://id.example.com/a"


def test_the_demo_has_no_provider(given):
    given(**PROVIDER, OIDC_ONLY="1", DEMO="1")
    made = runpy.run_path(sign_in.__file__)
    assert (made["OIDC_ISSUER"], made["ALLOWS_PASSWORDS"]) == ("", True)
