import io
import re
import time
from urllib.parse import urlsplit

import pytest
from allauth.socialaccount.models import SocialAccount, SocialToken
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command

from feedback.access.accounts.links import issue_link
from feedback.access.actions.erasure import erase_member
from feedback.access.actions.members import deactivate_member
from feedback.access.models import OneTimeLink, ProviderSession, User
from tests.access.provider import CLIENT_ID, rsa_key
from tests.access.sign_ins import assert_refused, sign_in, way_back
from tests.support.seed import PASSWORD
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor

pytestmark = pytest.mark.lengthy


@pytest.fixture
def passwords_off(provider, settings):
    settings.ALLOWS_PASSWORDS = False
    settings.AUTHENTICATION_BACKENDS = ["feedback.access.accounts.adapter.NoPasswords"]


def test_a_member_signs_in_and_comes_to_the_page_that_they_asked_for(provider, kim, settings):
    provider.knows(kim.email.upper())
    visitor = Visitor()
    assert "/sign-in/sso/?next=%2Fgraphs%2F" in visitor.open("/graphs/").links
    assert provider.paths == []

    page = sign_in(visitor, next="/graphs/")

    assert (page.url, kim.email in page.text) == ("/graphs/", True)
    assert visitor.client.session.get_expiry_age() == settings.SESSION_COOKIE_AGE
    assert SocialAccount.objects.get(user=kim.user).extra_data == {}
    assert not SocialToken.objects.exists()


@pytest.mark.parametrize("target", ["https://other.example/", "//other.example", "/\\x", "keys"])
def test_it_leads_to_no_other_site(provider, target):
    assert sign_in(next=target).url == "/"


def test_nobody_is_made_by_it(provider, project):
    provider.knows(project.email("stranger"))
    assert_refused(403, f"{project.email('stranger')} has access to no project")
    assert not User.objects.filter(email=project.email("stranger")).exists()


@pytest.mark.parametrize("is_bound", [False, True])
def test_a_deactivated_member_is_refused(provider, project, kim, is_bound):
    if is_bound:
        sign_in()
    deactivate_member(kim.id, actor=project.operator)
    assert_refused(403, "not a member")


@pytest.mark.parametrize("verified", [False, "false", None])
def test_an_address_that_is_not_verified_opens_nothing(provider, kim, verified):
    provider.knows(kim.email, email_verified=verified)
    assert_refused(403, "not verified")


@pytest.mark.parametrize("email", [None, ["a@b"], "a\0@b"])
def test_no_address_is_said_so(provider, email):
    provider.knows(email)
    assert_refused(403, "gave no email address")


def test_a_lookalike_address_is_someone_else(provider, kim):
    provider.knows(kim.email.replace("k", "\N{KELVIN SIGN}", 1))
    assert_refused(403, "not a member")


def test_the_address_may_be_in_the_user_info_alone(provider):
    provider.claims = {"email": None, "email_verified": None, "sub": "another"}
    assert_refused(502, "not accepted")
    del provider.claims["sub"]
    assert sign_in().url == "/"


def test_an_account_follows_its_subject_and_not_its_address(provider, project, kim):
    subject = provider.person["sub"]
    sign_in()
    provider.knows(project.member("lee").email, sub=subject)
    assert kim.email in sign_in().text
    provider.knows(kim.email, sub="whoever has the address now")
    assert_refused(403, "bound to a different account")


def test_the_operator_can_unbind_an_account(provider, kim):
    earlier = Visitor()
    sign_in(earlier)
    call_command("unbinduser", kim.email, stdout=io.StringIO())
    assert earlier.open("/").url.startswith("/sign-in/")
    with pytest.raises(CommandError, match="never signed in"):
        call_command("unbinduser", kim.email)
    provider.knows(kim.email, sub="x" * 255)
    assert sign_in().url == "/"


@pytest.mark.parametrize(
    "claims",
    [
        {"iss": "https://other.example"},
        {"aud": "another client"},
        {"aud": [CLIENT_ID, "other"], "azp": "other"},
        {"exp": 1},
        {"exp": None},
        {"nonce": "another"},
        {"nonce": None},
        {"sub": None},
        {"sub": ""},
    ],
    ids=str,
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(provider, claims, caplog):
    provider.claims = claims
    assert_refused(502, "not accepted")
    assert "ID token" in caplog.text


@pytest.mark.parametrize("algorithm", ["RS256", "HS256", "none"])
def test_a_token_that_the_provider_did_not_sign_is_refused(provider, algorithm):
    keys = {"RS256": rsa_key("theirs"), "HS256": "x" * 32, "none": None}
    provider.signing |= {"algorithm": algorithm, "key": keys[algorithm]}
    assert_refused(502, "not accepted")


def test_a_provider_with_a_fast_clock_no_key_id_and_no_basic_auth_works(provider):
    provider.claims, provider.signing["headers"] = {"iat": int(time.time()) + 30}, None
    provider.configuration["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    assert sign_in().url == "/"


def test_the_way_back_works_once_and_only_in_its_own_browser(provider):
    visitor = Visitor()
    path = way_back(visitor)
    assert "has lapsed" in Visitor().open(path).text
    assert visitor.open(path).url == "/"
    assert visitor.open(path).status == 400


def test_a_code_is_of_no_use_in_another_sign_in(provider):
    visitor = Visitor()
    theirs, ours = way_back(Visitor()), way_back(visitor)
    swapped = re.sub(r"code=\w+", re.search(r"code=\w+", theirs)[0], ours)
    assert visitor.open(swapped).status == 502
    assert "/keys" not in provider.paths


@pytest.mark.parametrize(
    ("error", "status", "words"), [("access_denied", 403, "cancelled"), ("x", 502, "not accepted")]
)
def test_the_providers_own_refusal_has_a_page(provider, error, status, words):
    provider.error = error
    assert_refused(status, words)


@pytest.mark.parametrize(
    ("path", "reply", "status"),
    [
        ("/token", (401, {"error": "invalid_client"}), 502),
        ("/token", (200, {"access_token": "a"}), 502),
        ("/token", (200, {"access_token": "a", "expires_in": "soon"}), 502),
        ("/token", (200, ["access_token"]), 502),
        ("/keys", (200, {"keys": []}), 502),
        ("/keys", (200, []), 502),
        ("/keys", (500, {}), 503),
    ],
)
def test_a_provider_that_misbehaves_has_a_page(provider, path, reply, status):
    provider.replies[path] = reply
    assert_refused(status, "operator will find the cause")


@pytest.mark.parametrize("wrong", [{"issuer": "https://other.example"}, {"token_endpoint": None}])
def test_a_wrong_configuration_is_refused_before_anyone_is_sent_there(provider, wrong, caplog):
    provider.configuration |= wrong
    assert Visitor().open("/sign-in/sso/").status == 502
    assert next(iter(wrong)) in caplog.text.lower()


def test_a_provider_that_is_down_leaves_passwords_working(provider, kim):
    provider.__exit__()
    assert "cannot be reached" in Visitor().open("/sign-in/sso/").text
    assert Visitor().post("/sign-in/", login=kim.email, password=PASSWORD).url == "/"


def test_an_admin_is_shown_no_link_where_people_can_use_the_provider(provider, project, boss):
    added = boss.post("/settings/members/", email=project.email("lee"), role="reviewer")
    again = boss.post(f"/settings/members/{project.member('lee').id}/link/")
    assert "They sign in with" in added.text
    assert "/welcome/" not in added.html + again.html


def test_a_link_cannot_take_an_account_that_is_in_use_without_a_password(provider, project):
    link = issue_link(OneTimeLink.Purpose.CHOOSE_PASSWORD, project.member("lee").user)
    provider.knows(project.email("lee"))
    sign_in()
    assert Visitor().open(urlsplit(link).path).status == 404


def test_turning_passwords_off_ends_the_sessions_that_they_began(provider, kim, request):
    visitor = Visitor()
    visitor.post("/sign-in/", login=kim.email, password=PASSWORD)
    request.getfixturevalue("passwords_off")
    assert visitor.open("/").url.startswith("/sign-in/")


def test_with_passwords_off_none_can_be_used_or_set(passwords_off, kim):
    visitor = Visitor()
    assert 'type="password"' not in visitor.open("/sign-in/").html
    assert visitor.post("/sign-in/", login=kim.email, password=PASSWORD).status == 403
    assert visitor.post("/sign-in/reset/", email=kim.email).status == 403
    link = issue_link(OneTimeLink.Purpose.RESET_PASSWORD, kim.user)
    assert "Passwords are off" in visitor.open(urlsplit(link).path).text
    assert sign_in(visitor).url == "/"
    assert "Passwords are off" in visitor.open("/settings/password/").text
    assert visitor.post("/settings/password/set/", password1="x").status == 403


def test_with_passwords_off_the_first_admin_needs_none(passwords_off, project, monkeypatch):
    monkeypatch.setattr("feedback.access.accounts.links.has_admin", lambda: False)
    visitor, path = Visitor(), urlsplit(issue_link(OneTimeLink.Purpose.FIRST_ADMIN)).path
    assert visitor.post(path, email=project.email("first")).url == "/"
    page = visitor.post("/settings/members/", email=project.email("lee"), role="reviewer")
    assert ("They sign in with Acme ID" in page.text, "/welcome/" in page.html) == (True, False)


def test_erasing_a_person_leaves_nothing_of_them(provider, project, kim):
    Visitor().post("/sign-in/", login=kim.email, password=PASSWORD)
    sign_in()
    uid = SocialAccount.objects.get(user=kim.user).uid

    erase_member(kim, actor=project.operator)

    assert tables_holding(kim.email) == tables_holding(uid) == set()
    assert not ProviderSession.objects.filter(user=kim.user).exists()
    assert kim.email not in str([each.get_decoded() for each in Session.objects.all()])
    assert_refused(403, "not a member")


def test_without_a_provider_there_is_no_such_page(db):
    assert "Continue with" not in Visitor().open("/sign-in/").text
    assert {Visitor().open(f"/sign-in/sso/{end}").status for end in ("", "callback/")} == {404}
