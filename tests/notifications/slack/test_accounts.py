"""Linking a Slack account takes both the account and a signed-in member."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from feedback.access.actions.members import link_chat_account
from feedback.access.chats import account_ids_of
from feedback.client.errors import Forbidden
from feedback.domain.actors import Via
from notifications.chat import accounts
from notifications.slack.chat import SLACK
from notifications.slack.credentials import CallingApp, operators_credentials
from notifications.slack.models import LinkAttempt
from tests.notifications.slack.people import words_on
from tests.support.visitors import Visitor

PAGE = "/settings/your-slack/"


def slack_id_of(member):
    member.refresh_from_db()
    return account_ids_of(member).get("slack")


def type_code(code, slack_id):
    projects = CallingApp([operators_credentials()]).projects
    return accounts.enter_code(SLACK, code, slack_id, "mallory in elsewhere", projects)


@pytest.fixture
def kim(project):
    return project.member("kim")


def test_someone_links_their_own_account_decides_with_it_and_unlinks_it(team, admins_browser):
    (request, card), person = team.ask(), team.person("U0ADMIN")
    code = re.search(r"/desk (link [0-9a-f]+)", words_on(admins_browser.press(PAGE, do="code")))[1]
    assert "confirm in the console, as admin@example.com" in person.type(code)
    assert "wrong, used or too old" in team.person("U0LATECOMER").type(code)
    person.click(card, "Approve")
    assert team.voters(request) == []

    assert "u0admin in acme, whose member id is U0ADMIN" in words_on(admins_browser.get(PAGE))
    admins_browser.press(PAGE, do="confirm", slack_id="U0ADMIN")
    person.click(card, "Approve")
    assert team.voters(request) == ["admin"]

    admins_browser.press(PAGE, do="unlink")
    assert "not linked" in person.type()


def test_a_deactivated_member_decides_nothing_and_is_told_why(team, admins_browser):
    admins_browser.press("/settings/members/", email="leaver@example.com", role="reviewer")
    page = admins_browser.get("/settings/channels/slack/").text
    member_id = re.search(r"leaver@example.com.*?members/([\w-]+)/", page, re.DOTALL)[1]
    admins_browser.press(f"/settings/channels/slack/members/{member_id}/", slack_id="U0LEAVER")
    (request, card), leaver = team.ask(), team.person("U0LEAVER")
    modal = leaver.click(card, "Reject")

    admins_browser.press(f"/settings/members/{member_id}/deactivate/")

    leaver.click(card, "Approve")
    leaver.told(card, "Your access to this project has been taken away")
    assert "has been taken away" in modal.submit()
    assert "not linked" in leaver.type()
    assert team.voters(request) == []


def test_no_address_or_form_links_an_account_that_has_not_typed_the_members_own_code(project, kim):
    type_code(accounts.new_code(SLACK, project.member("mallory")), "U0MALLORY")
    accounts.new_code(SLACK, kim)
    victim = Visitor(kim)

    assert "U0MALLORY" not in victim.open(PAGE, do="confirm", slack_id="U0MALLORY").text
    for slack_id in ("U0MALLORY", "", "\0"):
        assert "Get a new one" in victim.post(PAGE, do="confirm", slack_id=slack_id).text
    assert slack_id_of(kim) is None


def test_a_leaked_code_links_nothing_unless_its_owner_agrees(kim):
    code = accounts.new_code(SLACK, kim)
    assert type_code(code, "U0MALLORY") == kim
    assert "mallory in elsewhere" in Visitor(kim).open(PAGE).text

    Visitor(kim).post(PAGE, do="deny")

    assert type_code(code, "U0MALLORY") is None
    assert slack_id_of(kim) is None


def test_a_confirmation_is_for_the_account_that_was_shown(kim):
    type_code(accounts.new_code(SLACK, kim), "U0KIM")
    type_code(accounts.new_code(SLACK, kim), "U0MALLORY")
    assert "Get a new one" in Visitor(kim).post(PAGE, do="confirm", slack_id="U0KIM").text
    assert slack_id_of(kim) is None


def test_a_code_runs_out(kim):
    code = accounts.new_code(SLACK, kim)
    LinkAttempt.objects.filter(member=kim).update(expires_at=timezone.now() - timedelta(seconds=1))
    assert type_code(code, "U0KIM") is None


def test_one_slack_account_is_one_member_so_it_cannot_make_up_a_quorum(project, kim):
    link_chat_account("slack", project.member("sam").id, "U0SAME", actor=project.operator)
    type_code(accounts.new_code(SLACK, kim), "U0SAME")
    assert "already linked" in Visitor(kim).post(PAGE, do="confirm", slack_id="U0SAME").text
    assert slack_id_of(kim) is None


def test_only_the_projects_admin_links_someone_else(project, other_project, kim):
    path = f"/settings/channels/slack/members/{kim.id}/"
    admin = Visitor(project.member("admin", "admin"))
    with pytest.raises(Forbidden):
        link_chat_account(
            "slack", kim.id, "U0SAM", actor=project.member("sam").as_actor(Via.CONSOLE)
        )
    assert Visitor(kim).post(path, slack_id="U0KIM").status == 403
    assert Visitor(other_project.member("admin", "admin")).post(path, slack_id="U0X").status == 404
    assert "must be a Slack member id" in admin.post(path, slack_id="@kim").text
    assert slack_id_of(kim) is None

    admin.post(path, slack_id=" U0KIM ")
    assert slack_id_of(kim) == "U0KIM"
    admin.post(path, slack_id="")
    assert slack_id_of(kim) is None
