from functools import partial

import pytest

from feedback.access.actions.members import link_chat_account
from reviews.actions.policy import save_queue
from reviews.domain.policy import Policy
from tests.support import policies
from tests.support.problems import problem
from tests.support.races import race
from tests.support.samples import REFUND, approval
from tests.support.visitors import Visitor

pytestmark = pytest.mark.storage

EDITED = {"order": "A-1", "amount": 40}


def set_policy(project, **policy):
    project.admin.ok("PUT", "/queues/default", policy)


@pytest.fixture
def needs_two(project):
    set_policy(project, approvals_required=2)
    return project.agent.file(approval())


def test_it_takes_two_people_and_not_one_person_twice(project, needs_two):
    for same_person in (project.reviewer, project.reviewer, project.person("reviewer")):
        voted = same_person.decide(needs_two)
    assert (voted["state"], voted["has_answer"], len(voted["decisions"])) == ("pending", False, 1)
    event = project.agent.ok("GET", f"/feedback/{needs_two['feedback_id']}")
    assert event["status"] == "acknowledged"
    assert project.admin.decide(needs_two)["state"] == "approved"


def test_someone_who_approved_can_still_reject(project, needs_two):
    project.reviewer.decide(needs_two)
    assert project.reviewer.decide(needs_two, "reject")["answer"]["approved"] is False


def test_an_edit_makes_earlier_votes_lapse_and_the_editors_count(project, needs_two):
    project.reviewer.decide(needs_two)
    revised = project.admin.decide(needs_two, "edit", value=EDITED)
    assert (revised["state"], revised["revision"]) == ("pending", 2)
    problem(project.person("third").try_to_decide(needs_two), 409, "stale-digest")
    assert project.reviewer.decide(needs_two)["state"] == "pending"
    assert project.admin.decide(revised)["state"] == "pending"
    assert project.reviewer.decide(revised)["answer"]["args"] == EDITED


def test_undoing_an_edit_is_a_revision_too(project, needs_two):
    revised = project.admin.decide(needs_two, "edit", value=EDITED)
    undone = project.reviewer.decide(revised, "edit", value=REFUND)
    assert (undone["state"], undone["revision"]) == ("pending", 3)
    assert undone["digest"] != needs_two["digest"]
    assert "args" not in project.admin.decide(undone)["answer"]


def test_a_response_needs_its_quorum_too(project):
    set_policy(project, approvals_required=2)
    proposed = project.reviewer.decide(project.agent.file(options=[0, 1]), "respond", value=0)
    assert proposed["state"] == "pending"
    closed = project.admin.decide(proposed)
    assert (closed["state"], closed["answer"]) == ("answered", 0)


def test_of_racing_edits_one_becomes_the_revision(project, needs_two):
    responses = race(
        partial(
            project.person(f"p{n}").try_to_decide, needs_two, "edit", value=EDITED | {"amount": n}
        )
        for n in range(5)
    )
    assert sorted(response.status_code for response in responses) == [200] + [409] * 4
    assert project.agent.fetch(needs_two)["revision"] == 2


def test_a_revision_keeps_the_quorum_that_it_was_made_under(project, needs_two):
    set_policy(project, approvals_required=1)
    assert project.reviewer.decide(needs_two)["state"] == "pending"
    problem(project.key(["decide"]).try_to_decide(needs_two), 403)


def test_who_reviews_a_queue_is_looked_up_as_they_decide(project):
    set_policy(project, reviewers=[project.email("reviewer")])
    request = project.agent.file()
    problem(project.admin.try_to_decide(request), 403)
    set_policy(project, reviewers=[project.email("admin").upper()])
    problem(project.reviewer.try_to_decide(request), 403)
    assert project.admin.decide(request)["state"] == "approved"


def test_a_reviewer_who_is_removed_while_their_vote_waits_for_the_lock_is_refused(
    project, settings, monkeypatch
):
    def remove_the_reviewer(note):
        save_queue("default", Policy(reviewers=["lee@example.com"]), actor=project.operator)
        return note

    request, reviewer = project.agent.file(), project.reviewer
    # The note is redacted after the first check of rights, and before the lock is taken.
    monkeypatch.setattr(policies, "interlude", remove_the_reviewer, raising=False)
    settings.REDACTION_POLICY = "tests.support.policies.interlude"
    problem(reviewer.try_to_decide(request, note="Fine"), 403)


def test_the_requester_cannot_decide_where_the_queue_excludes_them(project):
    set_policy(project, exclude_requester=True)
    request = project.agent.file(approval(), requested_by=project.email("reviewer").upper())
    problem(project.reviewer.try_to_decide(request), 403)
    problem(project.reviewer.try_to_decide(request, "edit", value=EDITED), 403)
    assert project.admin.decide(request)["state"] == "approved"


@pytest.mark.parametrize("written", ["Kim <{email}>", "kim", "<@U012AB3CDE>"])
def test_the_requester_is_barred_however_the_agent_writes_them(project, written):
    set_policy(project, exclude_requester=True)
    kim = link_chat_account("slack", project.member("kim").id, "U012AB3CDE", actor=project.operator)
    request = project.agent.file(requested_by=written.format(email=kim.email))
    problem(project.person("kim").try_to_decide(request), 403)
    assert f"/requests/{request['id']}/?view=mine" not in Visitor(kim).open("/", view="mine").links
    assert project.reviewer.decide(request)["state"] == "approved"


def test_whoever_files_a_request_is_its_requester_whomever_it_names(project):
    set_policy(project, exclude_requester=True)
    for filer in (project.admin, project.key(["write", "read", "decide"])):
        request = filer.file(requested_by="someone else")
        problem(filer.try_to_decide(request), 403)
        assert project.reviewer.decide(request)["state"] == "approved"
    set_policy(project)
    assert project.admin.decide(project.admin.file())["state"] == "approved"


def test_another_key_of_the_agent_that_filed_is_the_requester_too(project):
    set_policy(project, exclude_requester=True)
    request = project.key(["write"], name="shop").file()
    refused = project.key(["read", "decide"], name="shop").try_to_decide(request)
    assert "requester" in problem(refused, 403)["detail"]
