"""Losing access between being recognised and getting the project's lock."""

import pytest

from feedback.access.actions.keys import revoke_key
from feedback.access.actions.members import add_member, deactivate_member
from feedback.access.queries import key_with_secret
from feedback.client.errors import Forbidden
from feedback.domain.actors import SCOPES, Role, Via
from reviews.actions import decisions
from tests.support.problems import problem


@pytest.mark.parametrize("loss", ["deactivated", "demoted", "revoked"])
def test_a_ballot_that_waited_for_the_lock_is_refused(project, monkeypatch, loss):
    request, writing = project.agent.file(), decisions.writing
    voter = project.key(SCOPES) if loss == "revoked" else project.reviewer
    key = key_with_secret(voter.secret)
    losses = {
        "deactivated": lambda: deactivate_member(key.member_id, actor=project.operator),
        "demoted": lambda: project.member("reviewer", "auditor"),
        "revoked": lambda: revoke_key(key.id, actor=project.operator),
    }

    def after_another_writer(actor):
        losses[loss]()
        return writing(actor)

    monkeypatch.setattr(decisions, "writing", after_another_writer)
    assert "has just" in problem(voter.try_to_decide(request), 403)["detail"]
    assert project.agent.fetch(request) == request


def test_an_admin_can_step_down_but_not_back_up(project):
    project.member("other", "admin")
    boss = project.member("boss", "admin")
    as_they_were = boss.as_actor(Via.CONSOLE)
    deactivate_member(boss.id, actor=as_they_were)
    for email in (boss.email, project.email("friend")):
        with pytest.raises(Forbidden):
            add_member(email, role=Role.ADMIN, actor=as_they_were)
