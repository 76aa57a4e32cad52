from functools import partial

import pytest
from django.test import Client
from django.utils import timezone

from feedback.access.accounts import throttling
from feedback.access.accounts.credentials import set_password
from feedback.access.accounts.throttling import Allowance
from feedback.access.models import TryCount
from tests.support.races import race
from tests.support.seed import PASSWORD

pytestmark = [pytest.mark.storage, pytest.mark.usefixtures("no_tries_yet")]
IN, WRONG, THROTTLED = 302, 200, 429


def attempt(email, password="wrong", *, address="192.0.2.1", browser=None):
    fields = {"login": email, "password": password}
    return (browser or Client()).post("/sign-in/", fields, REMOTE_ADDR=address)


def outcomes(count, email, **options):
    return [attempt(email, **options).status_code for _ in range(count)]


def test_five_wrong_passwords_shut_out_that_address_alone_and_for_a_while(kim):
    assert outcomes(5, kim.email) == [WRONG] * 5
    refused = attempt(kim.email.upper(), PASSWORD)
    assert (refused.status_code, "Try again in 15 minutes" in refused.text) == (THROTTLED, True)
    assert 800 < int(refused["Retry-After"]) <= 900
    assert attempt(kim.email, PASSWORD, address="192.0.2.2").status_code == IN
    TryCount.objects.update(ends_at=timezone.now())
    assert attempt(kim.email, PASSWORD).status_code == IN


def test_an_address_with_no_account_is_treated_alike(project):
    assert outcomes(6, project.email("nobody")) == [WRONG] * 5 + [THROTTLED]


def test_signing_in_costs_nothing_and_wipes_nothing(kim):
    outcomes(4, kim.email)
    assert outcomes(3, kim.email, password=PASSWORD) == [IN] * 3
    assert outcomes(2, kim.email) == [WRONG, THROTTLED]


def test_guesses_made_at_once_all_count(kim):
    statuses = [each.status_code for each in race([partial(attempt, kim.email)] * 9)]
    assert sorted(statuses) == [WRONG] * 5 + [THROTTLED] * 4


def test_one_network_cannot_try_account_after_account(project, monkeypatch):
    monkeypatch.setattr(throttling, "FROM_ONE_ADDRESS", Allowance("few", 2, 15))
    tries = [attempt(project.email(n), address=f"2001:db8::{n}").status_code for n in range(3)]
    assert tries == [WRONG, WRONG, THROTTLED]
    assert attempt(project.email(9), address="2001:db8:0:1::1").status_code == WRONG


def test_refused_tries_spend_nothing_of_the_accounts(kim, monkeypatch):
    monkeypatch.setattr(throttling, "AT_ONE_ACCOUNT", Allowance("few", 6, 60))
    outcomes(8, kim.email)
    assert attempt(kim.email, PASSWORD, address="192.0.2.2").status_code == IN


def known_browser(member):
    browser = Client()
    attempt(member.email, PASSWORD, browser=browser)
    browser.post("/sign-out/")
    return browser


def test_many_addresses_shut_out_new_browsers_but_not_a_known_one(kim, monkeypatch):
    monkeypatch.setattr(throttling, "AT_ONE_ACCOUNT", Allowance("few", 3, 60))
    own = known_browser(kim)
    tries = [attempt(kim.email, address=f"192.0.2.{n}").status_code for n in range(4)]
    assert tries == [WRONG] * 3 + [THROTTLED]
    assert attempt(kim.email, PASSWORD, browser=own).status_code == IN


def test_a_known_browser_has_its_own_limit_for_one_account_and_password(project, kim):
    lee, browser = project.member("lee"), known_browser(kim)
    assert outcomes(6, lee.email, browser=browser)[4:] == [WRONG, THROTTLED]
    assert outcomes(11, kim.email, browser=browser)[9:] == [WRONG, THROTTLED]
    set_password(kim.user, "a quite different one")
    assert outcomes(6, kim.email, browser=browser)[4:] == [WRONG, THROTTLED]


def test_a_session_cannot_be_used_to_guess_its_password(kim):
    browser = Client()
    browser.force_login(kim.user)
    tries = [browser.post("/settings/password/", {"oldpassword": "x"}) for _ in range(11)]
    assert [each.status_code for each in tries[9:]] == [WRONG, THROTTLED]
