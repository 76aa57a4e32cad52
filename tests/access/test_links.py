from functools import partial

from django.utils import timezone

from feedback.access.accounts.links import find_link, issue_link, use_link
from feedback.access.models import OneTimeLink
from tests.support.racing import race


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
