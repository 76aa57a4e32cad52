"""What ends when a person is deactivated, or their account is locked."""

import pytest
from django.core.management import CommandError

from feedback.access.accounts.links import issue_link
from feedback.access.actions.invitations import invite
from feedback.access.actions.keys import create_token
from feedback.access.actions.members import (
    add_member,
    deactivate_member,
    link_chat_account,
    lock_account,
)
from feedback.access.chats import account_ids_of
from feedback.access.models import OneTimeLink
from feedback.domain.actors import Role, Via
from tests.access.sign_ins import is_signed_in, link_in, run
from tests.support.project import api_with
from tests.support.visitors import Visitor

Purpose = OneTimeLink.Purpose


@pytest.mark.parametrize("purpose", [Purpose.CHOOSE_PASSWORD, Purpose.RESET_PASSWORD])
def test_a_deactivated_persons_link_is_dead_and_stays_so_when_they_come_back(project, purpose):
    lee = project.member("lee")
    link = link_in(issue_link(purpose, lee.user))
    deactivate_member(lee.id, actor=project.operator)
    assert Visitor().open(link).status == 404
    project.member("lee", "admin")
    assert Visitor().open(link).status == 404


@pytest.mark.parametrize(
    "remove",
    [
        lambda project, ann: deactivate_member(ann.id, actor=project.operator),
        lambda project, ann: project.member("ann", "reviewer"),
        lambda project, ann: lock_account(ann.user),
    ],
    ids=["deactivated", "demoted", "locked"],
)
def test_the_invitations_that_an_admin_was_shown_end_with_their_access(project, remove):
    ann, bo = project.member("ann", "admin"), project.member("bo", "admin")

    def invited(name, by):
        return link_in(invite(project.member(name, "admin"), actor=by.as_actor(Via.CONSOLE)))

    invited("again", by=ann)
    links = [invited("hers", by=ann), invited("his", by=bo), invited("again", by=bo)]
    remove(project, ann)
    assert [Visitor().open(link).status for link in links] == [404, 200, 200]


def test_a_link_that_outlived_the_deactivation_is_dead_too(project):
    """An older release left these, and a mail that was being sent just then can bring one."""
    lee = deactivate_member(project.member("lee").id, actor=project.operator)
    link = link_in(issue_link(Purpose.CHOOSE_PASSWORD, lee.user))
    assert Visitor().open(link).status == 404
    project.member("lee")
    assert Visitor().open(link).status == 404


def test_a_link_still_opens_the_project_that_they_remain_in(project, other_project):
    lee = project.member("lee")
    add_member(lee.email, role=Role.REVIEWER, actor=other_project.operator)
    link = link_in(issue_link(Purpose.CHOOSE_PASSWORD, lee.user))
    deactivate_member(lee.id, actor=project.operator)
    assert Visitor().open(link).status == 200


@pytest.mark.parametrize("command", ["resetpassword", "signinlink"])
def test_the_operator_is_given_no_link_that_would_not_work(project, kim, command):
    deactivate_member(kim.id, actor=project.operator)
    with pytest.raises(CommandError, match="deactivated in every project"):
        run(command, kim.email)


@pytest.mark.parametrize("allows_passwords", [True, False])
def test_a_lock_ends_sessions_tokens_and_links_to_slack_in_every_project(
    project, other_project, kim, settings, allows_passwords
):
    there = add_member(kim.email, role=Role.ADMIN, actor=other_project.operator)
    link_chat_account("slack", kim.id, "U0KIM", actor=project.operator)
    browser, bystander = Visitor(kim), project.reviewer
    tokens = [
        api_with(create_token(member, actor=each.operator)[1])
        for member, each in ((kim, project), (there, other_project))
    ]
    settings.ALLOWS_PASSWORDS = allows_passwords

    printed = run("resetpassword", kim.email, "--lock")

    assert [api.get("/requests").status_code for api in (*tokens, bystander)] == [401, 401, 200]
    assert (is_signed_in(browser), account_ids_of(kim)) == (False, {})
    assert ("/welcome/" in printed) == allows_passwords


def test_a_plain_reset_leaves_tokens_working(project, kim):
    token = project.person("kim")
    run("resetpassword", kim.email)
    assert token.get("/requests").status_code == 200
