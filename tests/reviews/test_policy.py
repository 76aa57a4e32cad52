from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.errors import Forbidden
from feedback.domain.actors import ROLE_PERMISSIONS, SCOPES, Actor, Role, Via
from reviews.domain.policy import Policy, check_may_decide

PROJECT = UUID(int=1)
KIM, SAM = "kim@example.com", "sam@example.com"
KEY = Actor("key:1", PROJECT, Via.API, frozenset(SCOPES))
policies = st.builds(
    Policy,
    approvals_required=st.integers(1, 2),
    exclude_requester=st.booleans(),
    reviewers=st.sampled_from([[], [KIM, SAM], [SAM, "lee@example.com"]]),
)
seconds = st.none() | st.floats(0.001, 10**6)


def kim(role):
    return Actor("member:1", PROJECT, Via.API, ROLE_PERMISSIONS[role], KIM, KIM)


def may_decide(actor, made_under, current, requested_by=None):
    try:
        check_may_decide(actor, made_under=made_under, current=current, requested_by=requested_by)
    except Forbidden:
        return False
    return True


@given(policies, policies, st.sampled_from([Role.REVIEWER, Role.ADMIN]))
def test_a_person_decides_where_the_queue_now_names_them_or_nobody(made_under, current, role):
    expected = not current.reviewers or KIM in current.reviewers
    assert may_decide(kim(role), made_under, current) == expected


@given(policies, policies)
def test_a_key_decides_only_where_no_policy_asks_for_people(made_under, current):
    expected = all(not p.reviewers and p.approvals_required == 1 for p in (made_under, current))
    assert may_decide(KEY, made_under, current) == expected


@pytest.mark.parametrize(
    "actor", [kim(Role.AUDITOR), Actor.system(PROJECT), Actor.operator(PROJECT)], ids=lambda a: a.id
)
def test_auditors_the_desk_and_the_operator_never_decide(actor):
    assert not may_decide(actor, Policy(), Policy())


@given(policies, st.sampled_from([KIM, KIM.upper(), f" {KIM.title()} "]))
def test_the_requester_is_barred_whatever_the_letter_case(made_under, requested_by):
    allowed = may_decide(kim(Role.REVIEWER), made_under, Policy(), requested_by)
    assert allowed != made_under.exclude_requester


@given(seconds, seconds)
def test_an_agent_may_shorten_a_deadline_but_not_extend_it(of_queue, of_agent):
    given_ones = [each for each in (of_queue, of_agent) if each is not None]
    assert Policy(expires_in=of_queue).deadline_for(of_agent) == min(given_ones, default=None)
