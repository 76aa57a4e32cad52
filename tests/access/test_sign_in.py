from urllib.parse import urlsplit

import pytest
from django.db import OperationalError
from django.test import Client

from feedback.access.accounts.credentials import set_password
from feedback.access.accounts.links import issue_link
from feedback.access.actions.members import deactivate_member
from feedback.access.models import Member, OneTimeLink
from tests.support.seed import PASSWORD
from tests.support.visitors import Visitor

NEW_PASSWORD = "a quite different one"


@pytest.fixture
def member(project):
    made = project.member("kim")
    set_password(made.user, PASSWORD)
    return made


def link(purpose, user=None):
    return urlsplit(issue_link(OneTimeLink.Purpose(purpose), user)).path


def signs_in(email, password):
    return Visitor().post("/sign-in/", login=email, password=password).url == "/"


@pytest.mark.parametrize("path", ["/", "/graphs/", "/settings/"])
def test_signing_in_leads_to_the_page_that_was_asked_for(member, path):
    visitor = Visitor()
    assert visitor.open(path).url.startswith("/sign-in/?next=")
    assert (
        visitor.post("/sign-in/", login=member.email.upper(), password=PASSWORD, next=path).url
        == path
    )


def test_signing_in_leads_to_no_other_site(member):
    fields = {"login": member.email, "password": PASSWORD, "next": "https://elsewhere.example/"}
    assert Client().post("/sign-in/", fields).url == "/"


@pytest.mark.parametrize("email", ["", "a\0@example.com", "x" * 1000])
def test_a_bad_address_is_an_error_at_its_field(db, email):
    assert 'id="id_login_error"' in Visitor().post("/sign-in/", login=email, password="x").html


def test_only_a_post_signs_out(member):
    visitor = Visitor(member)
    visitor.open("/sign-out/")
    assert visitor.open("/").url == "/"
    visitor.post("/sign-out/")
    assert visitor.open("/").url.startswith("/sign-in/")


def test_changing_the_password_ends_other_sign_ins(member):
    here, elsewhere = Visitor(member), Visitor(member)
    new = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
    assert "id_oldpassword_error" in here.post("/settings/password/", oldpassword="x", **new).html
    here.post("/settings/password/", oldpassword=PASSWORD, **new)
    assert here.open("/").url == "/"
    assert elsewhere.open("/").url.startswith("/sign-in/")
    assert signs_in(member.email, NEW_PASSWORD)


def test_someone_signed_in_by_link_can_choose_a_password(project):
    member, visitor = project.member("kim"), Visitor()
    path = link("sign-in", member.user)
    assert Client().head(path).status_code == 405
    assert visitor.open(path).url == "/"
    assert Visitor().open(path).status == 404
    page = visitor.open("/settings/password/")
    visitor.post(page.url, password1=NEW_PASSWORD, password2=NEW_PASSWORD)
    assert signs_in(member.email, NEW_PASSWORD)


def test_a_link_to_choose_a_password_outlives_mistakes_and_works_once(project):
    member, visitor = project.member("kim"), Visitor()
    path = link("choose-password", member.user)
    assert member.email in visitor.open(path).text
    assert "too short" in visitor.post(path, password="x7", again="x7").text
    assert "differ" in visitor.post(path, password=PASSWORD, again=NEW_PASSWORD).text
    assert visitor.post(path, password=PASSWORD, again=PASSWORD).url == "/"
    assert Visitor().post(path, password=NEW_PASSWORD, again=NEW_PASSWORD).status == 404
    assert signs_in(member.email, PASSWORD)


def test_an_old_link_does_not_replace_a_password(member):
    path = link("choose-password", member.user)
    assert Visitor().post(path, password=NEW_PASSWORD, again=NEW_PASSWORD).status == 404


def test_the_first_admin_joins_the_default_project(project, monkeypatch):
    monkeypatch.setattr("feedback.access.accounts.links.has_admin", lambda: False)
    fields = {"email": project.email("First"), "password": PASSWORD, "again": PASSWORD}
    path = link("first-admin")
    assert Visitor().post(path, **fields).url == "/"
    member = Member.objects.get(email=project.email("first"))
    assert (member.role, member.project.slug) == ("admin", "default")
    assert Visitor().post(path, **fields).status == 404


def test_there_is_no_first_admin_once_there_is_an_admin(project):
    path = link("first-admin")
    project.member("boss", "admin")
    page = Visitor().post(path, email=project.email("late"), password=PASSWORD, again=PASSWORD)
    assert (page.status, "has an admin already" in page.text) == (409, True)
    assert not Member.objects.filter(email=project.email("late")).exists()


def test_a_deactivated_member_is_shut_out_and_can_sign_out(project, member):
    visitor = Visitor(member)
    deactivate_member(member.id, actor=project.operator)
    page = visitor.open("/")
    assert (page.status, page.buttons) == (403, ["Sign out"])


@pytest.mark.parametrize("path", ["/accounts/signup/", "/accounts/password/reset/", "/welcome/x/"])
def test_there_is_no_other_way_in(db, path):
    page = Visitor().open(path)
    assert (page.status, {*page.links} - {"/sign-in/reset/"}) == (404, {"/"})


@pytest.mark.parametrize(("error", "status"), [(OperationalError, 503), (RuntimeError, 500)])
def test_a_failure_is_a_page_that_gives_nothing_away(member, monkeypatch, error, status):
    def fail(_):
        raise error("a detail")

    visitor = Visitor(member)
    visitor.client.raise_request_exception = False
    monkeypatch.setattr("feedback.access.visitors.memberships", fail)
    page = visitor.open("/")
    assert (page.status, page.links) == (status, ["/"])
    assert "a detail" not in page.html
