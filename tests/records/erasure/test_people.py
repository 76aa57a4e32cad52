import pytest

from feedback.access.actions.members import add_member, link_chat_account
from feedback.access.models import User
from feedback.domain.actors import Role
from tests.records.erasure.scenes import claim, edit, erase, new_word, wordy_pause
from tests.support.problems import problem
from tests.support.samples import tool_call, tool_call_schema
from tests.support.stored import tables_holding
from tests.support.team import queue
from tests.support.visitors import Visitor


@pytest.fixture
def name():
    return new_word()


def test_their_address_and_words_go_and_their_votes_stay(project, name):
    them, said = project.person(name), new_word()
    slack_id = f"U{name.upper()}"
    link_chat_account("slack", project.member(name).id, slack_id, actor=project.operator)
    signed_in = Visitor(project.member(name))
    queue(project, reviewers=[name, "reviewer"], escalate_after=900, escalate_to=[name])
    request = edit(project, wordy_pause(project, "a-thread"), said, them)

    assert erase(project, person=project.email(name).upper())["people"] == 1

    assert tables_holding(name) == tables_holding(said) == set()
    (vote,) = project.admin.fetch(request)["decisions"]
    assert (vote["decision"], vote["value"]["amount"]) == ("edit", 70)
    assert vote["actor_name"].endswith("@erased.invalid")
    assert "70" in str(claim(project))
    problem(them.get("/requests"), 401)
    assert signed_in.open("/").url.startswith("/sign-in/")


def test_a_queue_that_named_only_them_is_not_left_open_to_all(project, name):
    project.person(name)
    queue(project, reviewers=[name])
    erase(project, person=project.email(name))
    problem(project.reviewer.try_to_decide(project.agent.file()), 403)


def test_what_they_asked_for_is_cancelled(project, name):
    project.member(name)
    request = project.agent.file(requested_by=project.email(name).title())
    erase(project, person=project.email(name))
    assert project.agent.fetch(request)["state"] == "cancelled"
    assert tables_holding(name) == set()


def test_what_they_gave_as_an_answer_is_not_altered(project, name):
    request = project.agent.file(tool_call(), response_schema=tool_call_schema())
    project.person(name).decide(request, "respond", value="In stock", comment="In stock")
    erase(project, person=project.email(name))
    assert project.agent.fetch(request)["answer"] == {"type": "respond", "message": "In stock"}


def test_their_account_stays_for_another_project(project, other_project, name):
    member = project.member(name)
    add_member(member.email, role=Role.REVIEWER, actor=other_project.operator)
    erase(project, person=member.email)
    assert User.objects.get(pk=member.user_id).email == member.email


def test_nobody_erases_themselves(project):
    problem(project.admin.post("/erasures", json={"person": project.email("admin")}), 403)
