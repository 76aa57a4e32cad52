import runpy

import pytest
from django.test import Client

from feedback.site.settings import console
from tests.support.desk import Desk

PUBLIC = "https://desk.example.com"
ELSEWHERE = "192.0.2.7"

#: Says which of single sign-on's libraries the console has loaded, after the check.
CHECK = """
import sys
from feedback.site.cli import main
sys.argv[1:] = ["check", "--deploy", "--fail-level", "WARNING"]
main()
print("loaded:", [m for m in sys.modules if m == "jwt" or "openid_connect" in m])
"""


@pytest.fixture
def behind_https(settings, monkeypatch, db):
    monkeypatch.setenv("FEEDBACK_PUBLIC_URL", PUBLIC)
    monkeypatch.setenv("FEEDBACK_TRUSTED_PROXIES", "10.0.0.0/8")
    for name, value in runpy.run_path(console.__file__).items():
        if name.isupper() and not name.startswith("_") and name != "ALLOWED_HOSTS":
            setattr(settings, name, value)


def test_the_deployment_check_is_clean_and_loads_no_provider(template, tmp_path):
    with Desk(template, tmp_path, FEEDBACK_PUBLIC_URL=PUBLIC) as desk:
        result = desk.run("-c", CHECK)
    assert result.returncode == 0, result.stderr
    assert "no issues" in result.stdout
    assert "loaded: []" in result.stdout


@pytest.mark.parametrize(
    ("peer", "headers"),
    [
        (ELSEWHERE, {"X-Forwarded-Proto": "https"}),
        (ELSEWHERE, {"X-Forwarded-For": ELSEWHERE}),
        ("127.0.0.1", {}),
        ("10.1.2.3", {}),
    ],
)
def test_what_came_through_a_proxy_is_served_with_hsts(behind_https, peer, headers):
    response = Client().get("/sign-in/", REMOTE_ADDR=peer, headers=headers)
    assert (response.status_code, response.cookies["csrftoken"]["secure"]) == (200, True)
    assert response["Strict-Transport-Security"] == "max-age=31536000"


@pytest.mark.parametrize(
    ("peer", "headers"), [(ELSEWHERE, {}), ("127.0.0.1", {"X-Forwarded-Proto": "http"})]
)
def test_a_page_in_the_clear_is_redirected_and_a_scrape_is_not(behind_https, peer, headers):
    client = Client(REMOTE_ADDR=peer, headers=headers)
    assert client.get("/sign-in/?next=/a")["Location"] == f"{PUBLIC}/sign-in/?next=/a"
    assert client.get("/metrics").status_code == 401


def test_a_desk_on_plain_http_sends_neither(db):
    response = Client().get("/sign-in/", REMOTE_ADDR=ELSEWHERE)
    assert (response.status_code, "Strict-Transport-Security" in response) == (200, False)
