"""An account that is bound to the provider has no password, and stands only on its word."""

import io
from datetime import timedelta

import pytest
from allauth.socialaccount.models import SocialAccount
from django.core.management import CommandError
from django.utils import timezone

from feedback.access.accounts import credentials
from feedback.access.accounts.links import issue_link
from feedback.access.actions.members import add_member, deactivate_member, link_chat_account
from feedback.access.diagnosis import single_sign_on
from feedback.access.models import OneTimeLink, ProviderSession, User
from feedback.access.sso import checks
from feedback.access.visitors import member_at
from feedback.client.errors import Unauthorized
from feedback.domain.actors import Role, Via
from feedback.domain.findings import Severity
from feedback.site.celery import app
from feedback.site.tasks import check_accounts
from notifications.chat.accounts import actor_for
from notifications.slack.chat import SLACK
from tests.access.provider import CLIENT_SECRET, Provider
from tests.access.sign_ins import BROWSER, is_signed_in, later, link_in, run, sign_in, way_back
from tests.support.problems import problem
from tests.support.races import race
from tests.support.seed import PASSWORD
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor

pytestmark = [pytest.mark.lengthy, pytest.mark.usefixtures("no_tries_yet")]
MEMBERS = "/settings/members/"


@pytest.fixture
def browser(provider):
    sign_in(visitor := Visitor())
    return visitor


@pytest.fixture
def token(project, kim):
    return project.person("kim")


def works(token):
    return token.get("/requests").status_code == 200


def session_of(member):
    return ProviderSession.objects.get(user=member.user)


def password_works(member):
    return Visitor().post("/sign-in/", login=member.email, password=PASSWORD).url == "/"


def test_binding_ends_the_password_and_the_sessions_that_it_began(provider, kim):
    earlier, first, second = Visitor(kim), Visitor(), Visitor()
    sign_in(first), sign_in(second)
    assert (password_works(kim), is_signed_in(earlier)) == (False, False)
    assert is_signed_in(first)
    assert is_signed_in(second)


def test_a_bound_account_can_get_no_password(browser, kim, monkeypatch):
    assert "has no password" in browser.open("/settings/password/set/").text
    chosen = {"password1": PASSWORD, "password2": PASSWORD}
    assert browser.post("/settings/password/set/", **chosen).status == 403
    link = link_in(issue_link(OneTimeLink.Purpose.RESET_PASSWORD, kim.user))
    assert Visitor().post(link, password=PASSWORD, again=PASSWORD).status == 409
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    project = f"--project={kim.project.slug}"
    for command in (["resetpassword"], ["adduser", project, "--role=admin", "--password-stdin"]):
        with pytest.raises(CommandError, match="signinlink"):
            run(*command, kim.email)
    kim.refresh_from_db()
    assert (User.objects.get(pk=kim.user_id).has_usable_password(), kim.role) == (False, "reviewer")


def test_an_account_that_an_older_release_bound_has_a_day_to_sign_in(
    provider, project, kim, token, settings
):
    SocialAccount.objects.create(user=kim.user, provider=settings.OIDC_ISSUER, uid="theirs")
    lee = project.member("lee")
    SocialAccount.objects.create(user=lee.user, provider="https://gone.example", uid=str(lee.id))
    by_password = Visitor(kim)
    assert not password_works(kim)

    check_accounts()

    assert (is_signed_in(by_password), works(token)) == (False, True)
    assert not ProviderSession.objects.filter(user=lee.user).exists()
    later(kim, hours=24)
    assert not works(token)


def test_the_provider_is_asked_within_the_hour_and_no_more_often_than_needed(
    provider, browser, kim
):
    schedule = {each["task"]: each["schedule"] for each in app.conf.beat_schedule.values()}
    period = credentials.CHECK_EVERY + timedelta(seconds=schedule[check_accounts.name])
    assert period + checks.RETRY_AFTER < timedelta(hours=1)
    later(kim, minutes=29)
    assert provider.paths.count("/token") == 1
    later(kim, minutes=1)
    later(kim, minutes=1)
    assert provider.paths.count("/token") == 2


@pytest.mark.parametrize("rotates", [True, False])
@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_an_account_that_stands_never_lapses(provider, kim, token, rotates, method):
    provider.rotates = rotates
    provider.configuration["token_endpoint_auth_methods_supported"] = [method]
    sign_in(browser := Visitor())
    for _ in range(3):
        later(kim, days=4)
    assert is_signed_in(browser)
    assert works(token)
    assert tables_holding(*provider.refresh_tokens) == set()


def test_a_refusal_suspends_everything_until_the_next_sign_in(
    provider, project, browser, kim, token, boss, settings
):
    link_chat_account("slack", kim.id, "U0KIM", actor=project.operator)
    filed = project.agent.file()
    cookie = f"desk_session={browser.client.session.session_key}".encode()
    socket = {"headers": [(b"cookie", cookie)]}, project.row.slug
    link = link_in(run("signinlink", kim.email))
    assert member_at(*socket) == kim

    provider.refresh_tokens.clear()
    later(kim, hours=1)

    said = "suspended, because the identity provider no longer confirms it"
    for path in ("/", "/admin/", "/settings/", "/"):
        assert said in browser.open(path).text
    assert said in problem(token.try_to_decide(filed), 401)["detail"]
    with pytest.raises(Unauthorized, match=said):
        actor_for(SLACK, project.row, "U0KIM")
    assert (member_at(*socket), Visitor().open(link).status) == (None, 404)
    assert "Suspended" in boss.open(MEMBERS).text

    assert sign_in().url == "/"

    assert works(token)
    assert actor_for(SLACK, project.row, "U0KIM").email == kim.email
    assert not is_signed_in(browser)
    assert "Suspended" not in boss.open(MEMBERS).text


def test_a_write_that_waited_for_the_lock_is_refused(provider, project):
    boss = project.member("boss", "admin")
    provider.knows(boss.email)
    sign_in()
    provider.refresh_tokens.clear()
    later(boss, hours=1)
    with pytest.raises(Unauthorized):
        add_member(project.email("friend"), role=Role.ADMIN, actor=boss.as_actor(Via.CONSOLE))


@pytest.mark.parametrize(
    "refusal",
    [
        (403, {"error": "invalid_grant"}),
        (400, {"error": "interaction_required"}),
        (400, {"error": "invalid_request"}),
        (400, ""),
    ],
    ids=str,
)
def test_a_refusal_is_known_in_each_providers_words(provider, browser, kim, refusal):
    provider.refresh_tokens, provider.refusal = set(), refusal
    later(kim, hours=1)
    assert not is_signed_in(browser)


@pytest.mark.parametrize(
    "reply",
    [
        (503, {"error": "invalid_grant"}),
        (429, {"error": "slow_down"}),
        (400, ""),
        (400, {"error": "unauthorized_client"}),
        (403, "a proxy's page"),
        (200, "a page about maintenance"),
        (302, {}),
    ],
    ids=str,
)
def test_an_answer_that_is_not_about_the_account_suspends_nobody(provider, browser, kim, reply):
    provider.replies["/token"] = reply
    later(kim, hours=1)
    assert (is_signed_in(browser), str(reply[0]) in session_of(kim).error) == (True, True)


def test_a_wrong_secret_is_shown_for_three_days_and_mending_it_needs_no_sign_in(
    browser, kim, token, boss, settings
):
    settings.OIDC_CLIENT_SECRET = "expired"
    later(kim, hours=71)
    assert is_signed_in(browser)
    assert works(token)
    said = "401 invalid_client. Check FEEDBACK_OIDC_CLIENT_ID"
    assert said in boss.open(MEMBERS).text
    assert [(f.verdict, said in f.detail) for f in single_sign_on()] == [(Severity.FAULT, True)]

    later(kim, hours=1)
    assert "could not be asked about it for too long" in browser.open("/").text
    assert not works(token)

    settings.OIDC_CLIENT_SECRET = CLIENT_SECRET
    later(kim, minutes=5)
    assert is_signed_in(browser)
    assert works(token)
    assert [finding.verdict for finding in single_sign_on()] == [Severity.OK]


def test_while_the_provider_stays_down_the_operators_link_is_the_way_in(
    provider, browser, kim, token
):
    provider.__exit__()
    later(kim, hours=1)
    assert (is_signed_in(browser), "cannot be reached" in session_of(kim).error) == (True, True)
    later(kim, days=3)
    assert not works(token)

    link = link_in(run("signinlink", kim.email))

    assert (browser.open(link).url, works(token), Visitor().open(link).status) == ("/", True, 404)


@pytest.mark.parametrize("how", ["not offered", "/authorize", "/token", "brief"])
def test_without_a_lasting_token_an_account_lapses_a_day_after_its_sign_in(
    provider, kim, token, boss, how
):
    provider.refuses_offline_at = how
    if how == "not offered":
        provider.configuration["scopes_supported"] = ["openid", "email"]
    elif how == "brief":
        provider.extras = {"refresh_expires_in": 1800}
    browser = Visitor()
    back = browser.client.get(way_back(browser, next="/graphs/"))["Location"]
    if how.startswith("/"):
        back = browser.client.get(BROWSER.get(back).headers["Location"])["Location"]
    assert back == "/graphs/"

    later(kim, hours=23)
    assert is_signed_in(browser)
    assert works(token)
    assert "unless they sign in again" in boss.open(MEMBERS).text
    assert [finding.verdict for finding in single_sign_on()] == [Severity.WARNING]
    later(kim, hours=1)
    assert "last sign-in was over 24 hours ago" in browser.open("/").text
    assert not works(token)


def test_a_provider_that_refuses_every_scope_is_tried_only_twice(provider):
    provider.error, browser = "invalid_scope", Visitor()
    again = browser.client.get(way_back(browser))["Location"]
    assert browser.client.get(BROWSER.get(again).headers["Location"]).status_code == 502


def test_of_several_workers_one_spends_the_token(provider, browser, kim):
    ProviderSession.objects.filter(user=kim.user).update(check_at=timezone.now())
    race([checks.check_accounts] * 4)
    assert (provider.paths.count("/token"), is_signed_in(browser)) == (2, True)


def test_a_refusal_of_a_token_that_has_just_been_replaced_is_ignored(
    provider, browser, kim, monkeypatch
):
    ask = checks._ask_about

    def while_they_sign_in(session):
        provider.refresh_tokens.clear()
        answer = ask(session)
        sign_in()
        return answer

    monkeypatch.setattr(checks, "_ask_about", while_they_sign_in)
    later(kim, hours=1)
    assert is_signed_in(browser)


def test_a_token_that_cannot_be_read_suspends_nobody(browser, kim, token, settings):
    settings.SECRET_KEY = "a new one" * 8
    later(kim, hours=1)
    assert (works(token), "FEEDBACK_SECRET_KEY" in session_of(kim).error) == (True, True)


def test_another_issuer_is_sent_no_token_and_lets_nobody_back_in(browser, kim, token, settings):
    with Provider() as other:
        settings.OIDC_ISSUER = other.issuer
        later(kim, days=3)
        assert (other.paths, works(token)) == ([], False)
        other.knows(kim.email)
        assert sign_in().url == "/"
        assert works(token)


def test_once_single_sign_on_is_off_a_new_password_ends_the_lapsing(browser, kim, token, settings):
    settings.OIDC_ISSUER = ""
    later(kim, days=3)
    assert not works(token)
    link = link_in(run("resetpassword", kim.email))
    assert Visitor().post(link, password=PASSWORD, again=PASSWORD).url == "/"
    later(kim, days=30)
    assert works(token)
    assert password_works(kim)


@pytest.mark.parametrize("how", ["deactivated", "unbound"])
def test_the_desk_keeps_no_token_that_it_has_no_use_for(project, browser, kim, how):
    if how == "unbound":
        run("unbinduser", kim.email)
    else:
        deactivate_member(kim.id, actor=project.operator)
    assert session_of(kim).sealed_token is None
