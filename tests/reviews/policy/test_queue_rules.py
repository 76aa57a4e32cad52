from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.domain.policy import Policy
from reviews.domain.rules import without_covered_queues
from tests.support.problems import problem
from tests.support.samples import approval, tool_call, tool_calls
from tests.support.team import (
    OVER_500,
    UP_TO_50,
    act,
    fire,
    happened,
    queue,
    queue_rule,
    refund,
    when,
)

PEOPLE = ["a@x", "b@x", "c@x"]
policies = st.builds(
    Policy,
    approvals_required=st.integers(1, 2),
    exclude_requester=st.booleans(),
    reviewers=st.sampled_from([[], PEOPLE, PEOPLE[:2], PEOPLE[1:]]),
)


@pytest.fixture
def kim(project):
    return project.person("kim")


@pytest.fixture
def sam(project):
    return project.person("sam")


def over_500_needs_two(project, **policy):
    queue(project, "large", approvals_required=2, **policy)
    queue_rule(project, "large", OVER_500)


def place(request):
    return request["state"], request["queue"]


def edit(api, request, amount):
    return api.decide(request, "edit", value={"amount": amount})


def would_approve(policy, voters):
    counted = [v for v in voters if policy.admits(v, escalated=False)]
    return len(set(counted) - ({"a@x"} if policy.exclude_requester else set())) >= (
        policy.approvals_required
    )


@given(st.lists(policies, min_size=1, max_size=4), st.sets(st.sampled_from([*PEOPLE, "d@x"])))
def test_people_who_satisfy_the_kept_queues_satisfy_every_queue_that_was_left_out(touched, voters):
    by_name = {str(index): policy for index, policy in enumerate(touched)}
    kept = [by_name[name] for name in without_covered_queues(list(by_name), by_name)]
    assert all(would_approve(p, voters) for p in kept) == all(
        would_approve(p, voters) for p in touched
    )


def test_a_rule_overrides_the_queue_that_the_agent_names_or_its_key_is_limited_to(project):
    over_500_needs_two(project)
    key = project.key(queues=["quick"])
    queues = [key.file(approval({"amount": n}), queue="quick")["queue"] for n in (500, 501)]
    assert queues == ["quick", "large"]


def test_the_first_rule_that_matches_wins(project):
    for name, order in (("a", 2), ("b", 1)):
        queue(project, name)
        queue_rule(project, name, OVER_500, order=order)
    assert refund(project, 900)["queue"] == "b"
    assert project.admin.delete("/queue-rules/b").status_code == 204
    assert refund(project, 900)["queue"] == "a"


def test_an_amount_that_a_rule_cannot_read_gets_the_stricter_queue(project):
    over_500_needs_two(project)
    assert {refund(project, amount)["queue"] for amount in ("8000", None, [8000])} == {"large"}
    assert project.agent.file(approval({"other": 1}))["queue"] == "default"


def test_an_amount_that_a_rule_cannot_read_does_not_get_the_laxer_queue(project):
    queue(project, "default", approvals_required=2)
    queue(project, "small")
    queue_rule(project, "small", UP_TO_50)
    assert [refund(project, amount)["queue"] for amount in (5, "5")] == ["small", "default"]


def test_editing_80_to_8000_needs_two(project, kim, sam):
    over_500_needs_two(project)
    edited = edit(kim, refund(project, 80), 8000)
    assert place(edited) == ("pending", "large")
    assert kim.decide(edited) == edited
    assert sam.decide(edited)["answer"]["args"] == {"amount": 8000}


def test_editing_a_decimal_that_travels_as_text_is_no_different(project, kim):
    over_500_needs_two(project)
    prompt = approval({"amount": "80.00"}, types={"amount": "decimal"})
    assert place(edit(kim, project.agent.file(prompt), "500.00")) == ("approved", "default")
    assert place(edit(kim, project.agent.file(prompt), "500.01")) == ("pending", "large")


def test_editing_8000_down_to_80_still_needs_two(project, kim, sam):
    over_500_needs_two(project)
    edited = edit(kim, refund(project, 8000), 80)
    assert place(edited) == ("pending", "large")
    assert sam.decide(edited)["state"] == "approved"


def test_an_edit_out_of_a_lax_rule_goes_back_to_the_queue_that_the_agent_named(project, kim):
    queue(project, "default", approvals_required=2)
    queue(project, "small")
    queue_rule(project, "small", UP_TO_50)
    assert place(edit(kim, refund(project, 5), 8000)) == ("pending", "default")


def test_with_two_approvals_the_requester_never_counts_and_an_edit_voids_votes(project, kim, sam):
    over_500_needs_two(project, exclude_requester=True)
    request = edit(kim, refund(project, 80, requested_by=project.email("kim").upper()), 8000)
    problem(kim.try_to_decide(request), 403)
    assert sam.decide(request)["state"] == "pending"
    edited = edit(project.reviewer, request, 7000)
    assert edited["state"] == "pending"
    assert sam.decide(edited)["answer"]["args"] == {"amount": 7000}


def test_an_editor_who_does_not_review_the_new_queue_does_not_count_there(project, kim, sam):
    over_500_needs_two(project, reviewers=["sam", "reviewer"])
    request = refund(project, 80)
    edited = edit(kim, request, 8000)
    problem(kim.try_to_decide(request, "edit", value={"amount": 8000}), 403)
    problem(kim.try_to_decide(edited), 403)
    assert sam.decide(edited)["state"] == "pending"
    assert project.reviewer.decide(edited)["answer"]["args"] == {"amount": 8000}


def test_a_key_cannot_edit_its_way_into_a_queue_that_it_is_not_allowed(project):
    queue(project, "large")
    queue_rule(project, "large", OVER_500)
    key = project.key(["decide"], queues=["default"])
    edited = edit(key, refund(project, 80), 8000)
    assert place(edited) == ("pending", "large")
    problem(key.try_to_decide(edited), 403)


def test_a_large_call_cannot_hide_among_small_ones(project):
    over_500_needs_two(project)
    queue(project, "small")
    queue_rule(project, "small", UP_TO_50, order=1)
    assert project.agent.file(tool_calls(a={"amount": 1}, b={"amount": 900}))["queue"] == "large"


def test_calls_that_belong_to_different_people_need_each_of_them(project, kim, sam):
    for name, person in (("deploy", "kim"), ("refund", "sam")):
        queue(project, name, reviewers=[person])
        queue_rule(project, name, when("tool", "eq", name))
    request = project.agent.file(tool_calls(refund={"amount": 1}, deploy={"to": "live"}))
    problem(sam.try_to_decide(request), 403)
    handed_on = kim.decide(request)
    assert place(handed_on) == ("pending", "refund")

    actions = [{"decision": "approve"}, {"decision": "edit", "value": {"to": "everywhere"}}]
    handed_back = sam.decide(handed_on, actions=actions)

    assert place(handed_back) == ("pending", "deploy")
    assert kim.decide(handed_back)["state"] == "approved"


def test_an_edit_in_one_queue_does_not_spare_a_request_the_next(project, kim):
    over_500_needs_two(project)
    queue(project, "deploy", reviewers=["kim"])
    queue_rule(project, "deploy", when("tool", "eq", "deploy"), order=1)
    request = project.agent.file(tool_calls(deploy={}, refund={"amount": 8000, "to": "A"}))
    actions = [{"decision": "approve"}, {"decision": "edit", "value": {"amount": 499, "to": "B"}}]
    assert place(kim.decide(request, actions=actions)) == ("pending", "large")


def test_a_response_to_a_large_call_needs_two_and_one_rejection_rejects(project, kim, sam):
    over_500_needs_two(project)
    responded = kim.decide(project.agent.file(tool_call({"amount": 900})), "respond", value="Paid")
    assert place(responded) == ("pending", "large")
    assert sam.decide(responded, "reject")["state"] == "rejected"


def test_an_amount_typed_into_a_form_goes_through_the_rules(project, kim):
    over_500_needs_two(project)
    request = project.agent.file("How much?", response_schema={"type": "object"})
    assert place(kim.decide(request, "respond", value={"amount": 8000})) == ("pending", "large")


@pytest.mark.parametrize(("of_agent", "at_most"), [(None, 600), (60, 60)])
def test_a_move_can_only_bring_the_deadline_closer(project, kim, of_agent, at_most):
    over_500_needs_two(project, expires_in=600, expiry_message="Too large to hurry.")
    edited = edit(kim, refund(project, 80, expires_in=of_agent), 8000)
    moved_at = datetime.fromisoformat(edited["decisions"][0]["created_at"])
    assert datetime.fromisoformat(edited["expires_at"]) <= moved_at + timedelta(seconds=at_most)
    fire(edited, "request.deadline")
    answer = kim.fetch(edited)["answer"]
    assert (answer["approved"], answer["comment"]) == (False, "Too large to hurry.")


def test_a_move_leaves_the_old_queues_claim_and_escalation_behind(project, kim):
    queue(project, "default", escalate_after=60, escalate_to=["kim"])
    over_500_needs_two(project)
    request = act(kim, refund(project, 80), "claim").json()
    assert edit(kim, request, 8000)["claimant"] is None
    fire(request, "request.escalation")
    assert "escalated" not in happened(request)
