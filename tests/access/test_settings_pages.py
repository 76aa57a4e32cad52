import io
import re

import pytest
from django.core.management import call_command

from feedback.access.accounts.credentials import set_password
from feedback.access.actions.members import add_member
from feedback.access.models import Key, Member
from feedback.domain.actors import Role
from tests.support.project import api_with
from tests.support.seed import PASSWORD
from tests.support.visitors import Visitor

MEMBERS, KEYS = "/settings/members/", "/settings/keys/"


@pytest.fixture
def admin(project):
    return Visitor(project.member("boss", "admin"))


def link_in(page):
    return next(iter(re.findall(r"/welcome/[\w-]+/", page.text)), None)


def secret_in(page):
    return next(iter(re.findall(r"fd[kp]_[\w-]{43}", page.text)), None)


def test_a_new_member_gets_a_link_that_is_shown_once(project, admin):
    first = link_in(admin.post(MEMBERS, email=project.email("new"), role="auditor"))
    assert link_in(admin.open(MEMBERS)) is None
    member = Member.objects.get(email=project.email("new"), role="auditor")
    second = link_in(admin.post(f"{MEMBERS}{member.id}/link/"))
    assert (Visitor().open(first).status, Visitor().open(second).status) == (404, 200)


@pytest.mark.parametrize("has", ["a password", "another project"])
def test_an_admin_gets_no_link_to_an_account_that_holds_more(project, other_project, admin, has):
    known = project.member("kim")
    if has == "a password":
        set_password(known.user, PASSWORD)
    else:
        add_member(known.email, role=Role.REVIEWER, actor=other_project.operator)
    page = admin.post(MEMBERS, email=known.email, role="reviewer")
    assert link_in(page) is None
    assert f"New link for {known.email}" not in page.buttons
    member = Member.objects.get(project=project.id, email=known.email)
    assert link_in(admin.post(f"{MEMBERS}{member.id}/link/")) is None


def test_only_the_operator_brings_in_an_account_from_another_project(project, other_project, admin):
    known = other_project.member("kim")
    set_password(known.user, PASSWORD)

    page = admin.post(MEMBERS, email=known.email, role="reviewer")

    assert "the operator must run" in page.text
    assert not Member.objects.filter(project=project.id, email=known.email).exists()
    warned = io.StringIO()
    flags = {"role": "reviewer", "project": project.row.slug, "stdout": io.StringIO()}
    call_command("adduser", known.email, stderr=warned, **flags)
    assert f"the password from {other_project.row.slug}" in warned.getvalue()


def test_bad_input_is_shown_at_its_field_and_kept(admin):
    page = admin.post(MEMBERS, email="not an address", role="owner")
    assert all(part in page.html for part in ("id_email_error", "id_role_error", "not an address"))
    page = admin.post(KEYS, name="n" * 300, scopes="read", graphs="refunds")
    assert all(part in page.html for part in ("id_name_error", "at most 255", 'value="refunds"'))


def test_deactivating_stops_at_the_last_admin(project, admin):
    kim = project.member("kim")
    assert "no longer has access" in admin.post(f"{MEMBERS}{kim.id}/deactivate/").text
    assert Visitor(kim).open("/").status == 403
    assert "needs an admin" in admin.post(f"{MEMBERS}{admin.member.id}/deactivate/").text
    asked = admin.post(MEMBERS, email=admin.member.email, role="auditor")
    assert "needs an admin" in admin.submit(asked, "Make auditor").text


def test_a_key_is_shown_once_and_works_until_revoked(project, admin):
    secret = secret_in(admin.post(KEYS, name="bot", scopes=["read"], graphs="a, b"))
    key = Key.objects.get(project=project.id)
    assert (key.scopes, key.graphs) == (["read"], ["a", "b"])
    assert secret_in(admin.open(KEYS)) is None
    assert "no-store" in admin.client.get(KEYS)["Cache-Control"]
    assert api_with(secret).get("/requests").status_code == 200
    admin.post(f"{KEYS}{key.id}/revoke/")
    assert api_with(secret).get("/requests").status_code == 401


@pytest.mark.parametrize("role", ["reviewer", "auditor"])
def test_everyone_manages_their_own_token_and_nothing_else(project, admin, role):
    visitor = Visitor(project.member("kim", role))
    secret = secret_in(visitor.post("/settings/"))
    admin.post("/settings/")
    own, other = (each.member.key_set.get() for each in (visitor, admin))
    refused = [
        visitor.post(f"{KEYS}{other.id}/revoke/"),
        visitor.post(KEYS, name="bot", scopes="read"),
        visitor.post(MEMBERS, email=project.email("new"), role="admin"),
        visitor.post(f"{MEMBERS}{admin.member.id}/link/"),
        visitor.post(f"{MEMBERS}{admin.member.id}/deactivate/"),
    ]
    assert {page.status for page in refused} == {403}
    assert api_with(secret).get("/requests").status_code == 200
    visitor.post(f"{KEYS}{own.id}/revoke/")
    assert api_with(secret).get("/requests").status_code == 401


@pytest.mark.parametrize("path", [MEMBERS, KEYS])
def test_an_auditor_reads_the_lists_and_a_reviewer_does_not(project, admin, path):
    admin.post("/settings/")
    page = Visitor(project.member("auditor", "auditor")).open(path)
    assert admin.member.email in page.text
    assert page.buttons == ["Keyboard shortcuts ?", "Sign out", "Close"]
    assert Visitor(project.member("kim")).open(path).status == 403


def test_another_projects_members_and_keys_are_not_found(other_project, admin):
    other_project.key()
    member, key = other_project.member("kim"), Key.objects.get(project=other_project.id)
    paths = [f"{MEMBERS}{member.id}/link/", f"{MEMBERS}{member.id}/deactivate/"]
    assert {admin.post(path).status for path in (*paths, f"{KEYS}{key.id}/revoke/")} == {404}


def test_a_form_acts_on_its_own_project_after_a_switch_elsewhere(project, other_project, admin):
    add_member(admin.member.email, role=Role.ADMIN, actor=other_project.operator)
    page = admin.open(KEYS, project=project.row.slug)
    (action,) = re.findall(rf'action="({KEYS}\?.*?)"', page.html)
    admin.open("/", project=other_project.row.slug)
    admin.post(action, name="bot", scopes="read")
    assert Key.objects.filter(project=project.id, name="bot").exists()
