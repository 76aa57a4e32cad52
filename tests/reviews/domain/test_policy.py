from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.errors import Forbidden
from feedback.domain.actors import ROLE_PERMISSIONS, SCOPES, Actor, Role, Via
from reviews.domain.policy import Policy, check_may_decide
from reviews.domain.requesters import is_named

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


def may_decide(actor, made_under, current, is_requester=False):
    try:
        policy = made_under.tightened_by(current)
        check_may_decide(actor, policy, is_requester=lambda _: is_requester)
    except Forbidden:
        return False
    return True


@given(policies, policies, st.sampled_from([Role.REVIEWER, Role.ADMIN]))
def test_a_person_decides_where_the_latest_list_of_reviewers_names_them(made_under, current, role):
    expected = KIM in (current.reviewers or made_under.reviewers or [KIM])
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


@given(policies, policies)
def test_the_requester_is_barred_if_either_policy_bars_them(made_under, current):
    reviewer = kim(Role.REVIEWER)
    barred = made_under.exclude_requester or current.exclude_requester
    expected = may_decide(reviewer, made_under, current) and not barred
    assert may_decide(reviewer, made_under, current, is_requester=True) == expected


@pytest.mark.parametrize(
    ("email", "requested_by"),
    [
        *((KIM, each) for each in (" KIM@Example.com ", "Kim <kim@example.com>", "kim", "@Kim")),
        *((KIM, each) for each in ("mailto:kim@example.com", "kim+refunds@example.com", "Kim Lee")),
        *((KIM, each) for each in ("'kim@example.com'", "For kim@example.com.", "CORP\\kim")),
        *((KIM, each) for each in ("user:kim", "sam@example.com, kim", "ki\u200bm@example.com")),
        *(("kim.lee@example.com", each) for each in ("Kim Lee", "Lee, Kim", "kim_lee", "kimlee")),
        ("jose@example.com", "José"),
        ("o'neil@example.com", "Pat <o'neil@example.com>"),
        ("kim+desk@example.com", KIM),
    ],
)
def test_a_requester_is_known_however_they_are_written(email, requested_by):
    assert is_named(email, requested_by)


@pytest.mark.parametrize(
    "requested_by",
    [
        *(None, "", "@", "kimberly", "joakim", "kim.park", "example.com", "joakim@example.com"),
        *("kim@example.org", "kim@example.com.au", "Kim <kim@customer.example>"),
    ],
)
def test_someone_else_is_not_taken_for_the_requester(requested_by):
    assert not is_named(KIM, requested_by)


@given(seconds, seconds)
def test_an_agent_may_shorten_a_deadline_but_not_extend_it(of_queue, of_agent):
    given_ones = [each for each in (of_queue, of_agent) if each is not None]
    assert Policy(expires_in=of_queue).deadline_for(of_agent) == min(given_ones, default=None)
