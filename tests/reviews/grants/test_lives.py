"""Giving a grant, and each way in which it ends."""

from datetime import timedelta

import pytest
from django.utils import timezone

from feedback.access.accounts.credentials import renew_provider_session
from feedback.access.actions.members import add_member, deactivate_member, lock_account
from feedback.access.models import Member, ProviderSession
from feedback.domain.actors import Role
from feedback.log.models import Content
from reviews.actions import timers
from reviews.domain.policy import Policy
from tests.support.grants import HOUR, UP_TO_80, any_value, ask, give, listed, passes, state_of
from tests.support.samples import REFUND, tool_calls
from tests.support.team import OVER_500, auto_rule, fire, queue, queue_rule, when


def refusal_of(project, request, *, by=None, **vote):
    """Also checks that neither the vote nor the grant was stored."""
    reply = (by or project.reviewer).try_to_decide(request, **{"grant": {}} | vote)
    assert reply.status_code in {403, 422}
    after = project.agent.fetch(request)
    assert (after["state"], after["decisions"], listed(project.admin)) == ("pending", [], [])
    return reply.json()["detail"]


def test_terms_that_do_not_fit_the_call_are_refused_with_the_vote(project):
    request = ask(project)
    for terms, cause in (
        ({"conditions": [when("args.amount", "lte", 50)]}, "met by the approved call"),
        ({"conditions": [when("args.amount", "lte", "80")]}, "must be a number"),
        ({"conditions": [when("args.amount", "under", 90)]}, "must be one of any, eq"),
        ({"conditions": [when("args.amount", "any", 90)]}, "does not go with"),
        ({"conditions": [any_value("amuont")]}, "an argument of the approved call"),
        ({"conditions": [{"path": "args", "operator": "any"}]}, "an argument"),
        ({"conditions": [when("tool", "ne", "pay")]}, "an argument"),
        ({"conditions": [when("args.order", "ne", "sk-" + "a1" * 15)]}, "redaction"),
        ({"expires_in": HOUR + 1}, "at most 3600 seconds"),
        ({"max_calls": 0}, "max_calls"),
        ({"call": 1}, "from 0 to 0"),
    ):
        assert cause in refusal_of(project, request, grant=terms)
    assert "does not approve" in refusal_of(project, request, decision="reject")
    assert "Only a person" in refusal_of(project, request, by=project.key(["decide"], name="bot"))


def test_some_requests_can_give_no_grant(project):
    queue(project, "plain")
    queue(project, "two", longest_grant=HOUR, approvals_required=2)
    early = ask(project, queue="plain")
    assert "allows no grants" in refusal_of(project, early)
    queue(project, "plain", longest_grant=HOUR)
    assert "filed before" in refusal_of(project, early)
    assert "allows no grants" in refusal_of(project, ask(project, queue="two"))
    assert "no thread" in refusal_of(project, ask(project, thread=None))
    assert "not a tool call" in refusal_of(project, ask(project, prompt="Ship it?"))
    assert "must name a call" in refusal_of(project, ask(project, prompt=tool_calls()))
    queue_rule(project, "two", OVER_500)
    edit = {"decision": "edit", "value": REFUND | {"amount": 900}}
    assert "another approval" in refusal_of(project, ask(project), **edit)
    mixed = ask(project, prompt=tool_calls(refund={"amount": 900}, email={}))
    assert "allows no grants" in refusal_of(project, mixed, grant={"call": 1})
    queue_rule(project, "plain", when("tool", "eq", "email"))
    mixed = ask(project, prompt=tool_calls())
    assert "another queue's policy" in refusal_of(project, mixed, grant={"call": 0})
    auto_rule(project, "reject", when("args.order", "gt", 5))
    assert "cannot read it" in refusal_of(project, ask(project))


def test_someone_to_whom_a_request_was_escalated_gives_no_grant(project):
    queue(
        project, longest_grant=HOUR, reviewers=["kim"], escalate_after=60, escalate_to=["reviewer"]
    )
    fire(request := ask(project), timers.ESCALATION_JOB)
    assert "only escalated to you" in refusal_of(project, request)


def test_a_repeated_vote_gives_one_grant_and_a_changed_one_is_refused(project):
    request = ask(project)
    grant = give(project, UP_TO_80, request=request, expires_in=0.5 + HOUR / 2)
    assert give(project, UP_TO_80, request=request, expires_in=0.5 + HOUR / 2) == grant
    assert project.reviewer.try_to_decide(request, grant={}).status_code == 409


def test_its_giver_or_an_admin_revokes_it(project):
    lee = project.person("lee")
    for revoker in (project.reviewer, project.admin):
        path = f"/grants/{give(project)['id']}/revoke"
        assert (lee.post(path).status_code, project.agent.post(path).status_code) == (403, 403)
        assert [revoker.ok("POST", path)["state"] for _ in range(2)] == ["revoked"] * 2
        assert not passes(project)
    assert (listed(lee), len(listed(lee, include_ended=True))) == ([], 2)


def test_agents_learn_nothing_of_its_terms(project):
    give(project, UP_TO_80)
    assert project.dashboard.get("/grants").status_code == 403
    assert "grant." not in project.dashboard.get("/log").text


def test_it_ends_when_its_time_is_up(project, monkeypatch):
    grant, later = give(project, expires_in=60), timezone.now() + timedelta(seconds=61)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert (passes(project), state_of(project, grant)) == (False, "expired")
    assert listed(project.admin) == []


@pytest.mark.parametrize(
    ("change", "end"),
    [
        ({"longest_grant": None}, "not_allowed"),
        ({"longest_grant": 60}, "not_allowed"),
        ({"approvals_required": 2}, "not_allowed"),
        ({"reviewers": ["lee"]}, "not_admitted"),
    ],
)
def test_a_change_of_policy_ends_it_for_good(project, change, end):
    grant = give(project)
    queue(project, longest_grant=2 * HOUR, reviewers=["reviewer"], remind_after=60)
    assert passes(project)
    queue(project, **{"longest_grant": HOUR} | change)
    queue(project, longest_grant=HOUR)
    assert (passes(project), state_of(project, grant)) == (False, end)


def deactivate(project, member):
    deactivate_member(member.id, actor=project.operator)


def demote(project, member):
    add_member(member.email, role=Role.AUDITOR, actor=project.operator)


def lock(project, member):
    lock_account(member.user)


def suspend(project, member):
    ProviderSession.objects.create(user=member.user, renewed_at=timezone.now() - timedelta(days=99))
    assert listed(project.admin) == []


def suspend_and_ask(project, member):
    suspend(project, member)
    assert not passes(project)


@pytest.mark.parametrize("lose_access", [deactivate, demote, lock, suspend, suspend_and_ask])
def test_it_ends_with_its_givers_membership_and_does_not_come_back(project, lose_access):
    grant = give(project)
    member = Member.objects.get(email=project.email("reviewer"))
    lose_access(project, member)
    project.member("reviewer")
    renew_provider_session(member.user)
    assert (passes(project), state_of(project, grant)) == (False, "lost_access")


def test_erasing_its_giver_ends_it_and_takes_their_name(project):
    grant, used = give(project), ask(project)
    project.admin.ok("POST", "/erasures", {"person": project.email("reviewer")})
    assert state_of(project, grant) == "lost_access"
    assert project.email("reviewer") not in str(project.agent.fetch(used))


@pytest.mark.parametrize("erased", [{"thread_id": "zebulon-1"}, {"subject_id": "kim"}])
def test_erasure_reaches_its_arguments(project, erased, auditor):
    first = ask(project, {"to": "zebulon"}, thread="zebulon-1", subject_id="kim")
    grant = give(project, when("args.to", "starts_with", "zebu"), request=first)
    project.admin.ok("POST", "/erasures", erased)
    after = project.admin.ok("GET", f"/grants/{grant['id']}")
    assert (after["state"], "zebu" in str(after)) == ("erased", False)
    assert not Content.objects.filter(entry__project=project.id, body__contains="zebu").exists()
    assert "has been erased" in auditor.open(first).text


def test_a_policy_without_grants_is_the_stricter():
    stored_earlier, short, long = (
        Policy.from_reply({}),
        *(Policy(longest_grant=s) for s in (1, 9)),
    )
    for strict, lax in ((stored_earlier, short), (short, long)):
        assert (strict.covers(lax), lax.covers(strict)) == (True, False)
        assert strict.tightened_by(lax) == lax.tightened_by(strict) == strict
    assert Policy(longest_grant=9, approvals_required=2).covers(stored_earlier)
