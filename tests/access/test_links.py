from functools import partial

from django.utils import timezone

from feedback.access.accounts.links import find_link, issue_link, spend_link
from feedback.access.actions.invitations import invite
from feedback.access.actions.members import add_member
from feedback.access.models import OneTimeLink
from feedback.client.errors import NotFound
from feedback.domain.actors import Role, Via
from tests.support.races import race


def use_link(secret):
    try:
        spend_link(secret)
    except NotFound:
        return False
    return True


def new_secret(project):
    link = issue_link(OneTimeLink.Purpose.SIGN_IN, project.member("kim").user)
    return link.split("/")[-2]


def test_of_several_who_use_a_link_at_once_one_succeeds(project):
    assert sum(race([partial(use_link, new_secret(project))] * 6)) == 1


def test_a_new_link_replaces_the_old_one(project):
    old, new = new_secret(project), new_secret(project)
    assert (find_link(old), find_link(new).user.email) == (None, project.email("kim"))


def test_an_expired_link_does_not_work(project):
    secret = new_secret(project)
    OneTimeLink.objects.filter(pk=find_link(secret).pk).update(expires_at=timezone.now())
    assert not use_link(secret)


def test_an_invitation_that_one_admin_saw_opens_no_other_project(project, other_project):
    kim, admin = project.member("kim"), project.member("admin", "admin").as_actor(Via.CONSOLE)
    secret = invite(kim, actor=admin).split("/")[-2]
    project.member("kim", "auditor")
    assert find_link(secret) is not None
    add_member(kim.email, role=Role.ADMIN, actor=other_project.operator)
    assert find_link(secret) is None
