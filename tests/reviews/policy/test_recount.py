"""Open requests, as their queues' policies and their voters' access change."""

import random
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils.timezone import now

from feedback.access.actions.keys import revoke_key
from feedback.access.actions.members import deactivate_member, lock_account
from feedback.access.models import Key, ProviderSession
from feedback.client.errors import Forbidden
from feedback.client.wire.requests import VoteDraft
from feedback.domain.actors import Via
from feedback.work import outbox
from feedback.work.models import Job
from reviews.actions.decisions import decide
from reviews.actions.policy import add_alias, save_queue
from reviews.domain.policy import Policy
from reviews.models import Request
from tests.support.problems import problem
from tests.support.team import OVER_500, fire, happened, queue, queue_rule, refund
from tests.support.visitors import Visitor

#: The rule cannot read it, so the request needs `large` as well as the queue that it names.
UNREADABLE = "8000"


def leave(project, name):
    deactivate_member(project.member(name).id, actor=project.operator)


def lapses(project, request):
    return [vote["lapse"] for vote in project.agent.fetch(request)["decisions"]]


def boss(project):
    return Visitor(project.member("admin", "admin"))


def audit(project, request):
    return boss(project).open(f"/admin/reviews/request/{request['id']}/change/").text


def test_raising_a_queue_to_two_approvals_reaches_its_open_requests(project):
    request = refund(project, 80)
    queue(project, approvals_required=2)
    problem(project.key(["decide"]).try_to_decide(request), 403)
    assert project.reviewer.decide(request)["state"] == "pending"
    page = boss(project).open(request).text
    assert "1 of 2 approvals" in page
    assert "changed the queue default, where this request needs 2 approvals" in page
    assert project.admin.decide(request)["state"] == "approved"
    assert "In default: 2 approvals" in audit(project, request)


def test_an_edit_is_no_way_into_a_laxer_policy(project):
    queue(project, approvals_required=2, exclude_requester=True)
    request = refund(project, 80, requested_by="kim")
    queue(project)
    edited = project.reviewer.decide(request, "edit", value={"amount": 79})
    assert edited["state"] == "pending"
    problem(project.person("kim").try_to_decide(edited), 403)


def test_barring_the_requester_reaches_open_requests_and_the_vote_that_they_gave(project):
    queue(project, approvals_required=2)
    request = project.reviewer.decide(refund(project, 80, requested_by="reviewer"))
    queue(project, approvals_required=2, exclude_requester=True)
    assert lapses(project, request) == ["not_admitted"]
    problem(project.reviewer.try_to_decide(request), 403)
    assert project.admin.decide(request)["state"] == "pending"


def test_emptying_the_list_of_reviewers_opens_no_request_to_others(project):
    queue(project, reviewers=["reviewer"])
    request = refund(project, 80)
    queue(project)
    problem(project.admin.try_to_decide(request), 403)
    assert "All clear" in boss(project).open("/", view="mine").text
    assert project.reviewer.decide(request)["state"] == "approved"


def test_a_deadline_only_comes_closer_and_an_escalation_only_later(project):
    def left(column):
        row = Request.objects.get(pk=request["id"])
        return (getattr(row, column) - row.created_at) // timedelta(hours=1)

    queue(project, expires_in=36000, escalate_after=7200, escalate_to=["admin"])
    request = refund(project, 80)
    queue(project, expires_in=72000, escalate_after=3600, escalate_to=["admin"])
    assert (left("expires_at"), left("escalate_at"), happened(request)) == (10, 2, ["filed"])
    queue(project, expires_in=18000, escalate_after=10800, escalate_to=["admin"])
    assert (left("expires_at"), left("escalate_at")) == (5, 3)
    fire(request, "request.escalation")
    assert happened(request).count("escalated") == 1


def test_a_harmless_change_leaves_open_requests_alone(project):
    queue(project, approvals_required=2)
    request = project.reviewer.decide(refund(project, 80))
    queue(project, approvals_required=2, slack_channel="#refunds", claim_lapses_after=60)
    project.member("reviewer", "admin")
    leave(project, "lee")
    assert happened(request) == ["filed", "voted"]
    assert project.admin.decide(request)["state"] == "approved"


def test_undoing_a_raise_approves_nothing_and_asks_the_voter_again(project):
    request = refund(project, 80)
    queue(project, approvals_required=20)
    project.reviewer.decide(request)
    queue(project)
    assert lapses(project, request) == ["fewer_needed"]
    assert project.reviewer.decide(request)["state"] == "approved"


@pytest.fixture
def two_queues(project):
    """A request that Kim approves in `large`, and then Lee in `default`."""
    queue(project, reviewers=["lee", "max"])
    queue(project, "large", reviewers=["kim", "sam"])
    queue_rule(project, "large", OVER_500)
    return refund(project, UNREADABLE)


def approve_in_turn(project, request, *names):
    for name in names:
        request = project.person(name).decide(project.agent.fetch(request))
    return request["state"], request["queue"]


def test_an_onward_queue_that_is_relaxed_keeps_its_policy_for_the_request(project):
    queue(project, reviewers=["lee", "max"], approvals_required=2)
    queue(project, "large", reviewers=["kim"])
    queue_rule(project, "large", OVER_500)
    request = refund(project, UNREADABLE)
    queue(project)
    assert approve_in_turn(project, request, "kim", "lee") == ("pending", "default")
    assert approve_in_turn(project, request, "max") == ("approved", "default")


def test_a_queue_that_was_skipped_has_its_say_once_it_is_stricter(project):
    queue(project, "large", allow_bulk=True)
    queue(project, allow_bulk=True)
    queue_rule(project, "large", OVER_500)
    request = refund(project, UNREADABLE)
    queue(project, approvals_required=2, allow_bulk=True)
    assert "it also needs approval in default" in boss(project).open(request).text
    assert approve_in_turn(project, request, "kim") == ("pending", "default")
    assert approve_in_turn(project, request, "lee") == ("approved", "default")


def test_a_request_goes_back_to_a_queue_whose_approver_has_left(project, two_queues):
    approve_in_turn(project, two_queues, "kim")
    leave(project, "kim")
    assert approve_in_turn(project, two_queues, "lee") == ("pending", "large")
    assert approve_in_turn(project, two_queues, "sam") == ("approved", "large")


def test_the_vote_of_an_escalation_target_stands_after_the_request_has_moved_on(project):
    queue(project, reviewers=["lee"])
    queue(project, "large", reviewers=["kim"], escalate_after=60, escalate_to=["sam"])
    queue_rule(project, "large", OVER_500)
    request = refund(project, UNREADABLE)
    fire(request, "request.escalation")
    assert approve_in_turn(project, request, "sam", "lee") == ("approved", "default")


def test_the_vote_of_a_revoked_key_lapses(project):
    queue(project, "large", exclude_requester=True)
    queue(project, reviewers=["lee"])
    queue_rule(project, "large", OVER_500)
    request = refund(project, UNREADABLE)
    project.key(["read_all", "decide"], name="bot").decide(request)
    revoke_key(Key.objects.filter(project=project.id).latest("id").id, actor=project.operator)
    assert lapses(project, request) == ["lost_access"]


@pytest.mark.parametrize(
    ("change", "lapse"),
    [
        (lambda project: leave(project, "kim"), "lost_access"),
        (lambda project: project.member("kim", "auditor"), "lost_access"),
        (lambda project: lock_account(project.member("kim").user), "lost_access"),
        (lambda p: queue(p, approvals_required=2, reviewers=["lee", "admin"]), "not_admitted"),
    ],
    ids=["deactivated", "made an auditor", "locked", "taken off the queue"],
)
def test_the_vote_of_someone_who_is_no_longer_entitled_does_not_count(project, change, lapse):
    queue(project, approvals_required=2)
    request = project.person("kim").decide(refund(project, 80))
    change(project)
    page = boss(project).open(request).text
    assert "0 of 2 approvals" in page
    assert f"stopped counting the vote of {project.email('kim')}" in page
    assert project.person("lee").decide(request)["state"] == "pending"
    assert project.admin.decide(request)["state"] == "approved"
    leave(project, "lee")
    assert lapses(project, request) == [lapse, None, None]
    assert audit(project, request).count("Not counted") == 1


@pytest.mark.parametrize(("is_refused", "state"), [(True, "pending"), (False, "approved")])
def test_a_vote_lapses_if_the_provider_refuses_its_voter_but_not_with_age(
    project, is_refused, state
):
    queue(project, approvals_required=2)
    request, long_ago = (
        project.person("kim").decide(refund(project, 80)),
        now() - timedelta(days=30),
    )
    ProviderSession.objects.create(
        user=project.member("kim").user,
        renewed_at=long_ago,
        refused_at=now() if is_refused else None,
    )
    assert project.admin.decide(request)["state"] == state


def test_a_placed_request_takes_its_queues_policy_and_is_flagged_under_it(project):
    queue(project, "payments", approvals_required=2)
    request = refund(project, 80, queue="payment")
    assert request["shortfall"] is None
    add_alias("payment", "payments", actor=project.operator)
    assert "“payments” needs 2 approvals" in project.agent.fetch(request)["shortfall"]
    assert approve_in_turn(project, request, "kim", "lee") == ("approved", "payments")


def test_an_edit_can_send_a_request_on_to_a_name_that_is_placed_meanwhile(project):
    queue(project, "payments", reviewers=["max"])
    queue(project, "large", approvals_required=2)
    queue_rule(project, "large", OVER_500)
    request = refund(project, 900, queue="payment")
    project.person("kim").decide(request, "edit", value={"amount": 80})
    add_alias("payment", "payments", actor=project.operator)
    assert approve_in_turn(project, request, "lee") == ("pending", "payments")
    assert approve_in_turn(project, request, "max") == ("approved", "payments")


def test_someone_who_comes_back_has_to_vote_again(project):
    queue(project, approvals_required=2)
    request = project.person("kim").decide(refund(project, 80))
    leave(project, "kim")
    kim = project.person("kim")
    assert project.admin.decide(request)["state"] == "pending"
    assert kim.decide(request)["state"] == "approved"


def test_an_admin_who_has_voted_can_step_down(project):
    queue(project, approvals_required=2)
    request = project.person("kim", "admin").decide(refund(project, 80))
    kim = project.member("kim", "admin")
    deactivate_member(kim.id, actor=kim.as_actor(Via.CONSOLE))
    assert lapses(project, request) == ["lost_access"]


def test_a_request_is_flagged_for_as_long_as_too_few_may_approve_it(project):
    queue(project, approvals_required=2, exclude_requester=True)
    project.member("kim")
    fine, short = refund(project, 80), refund(project, 90, requested_by="kim")
    cause = "The queue “default” needs 2 approvals, and only 1 person may give one."
    assert (fine["shortfall"], short["shortfall"]) == (None, cause)
    assert [each["id"] for each in project.agent.requests(has_shortfall=True)] == [short["id"]]
    assert f"Nobody can finish this request. {cause}" in boss(project).open(short).text
    assert boss(project).open("/", view="attention").text.count("Too few reviewers") == 1
    assert "need attention" not in boss(project).open("/graphs/").text
    project.member("lee")
    assert project.agent.requests(has_shortfall=True) == []
    leave(project, "lee")
    project.admin.decide(short, "reject")
    assert "Nothing needs attention" in boss(project).open("/", view="attention").text


def test_a_queue_further_on_and_a_coming_escalation_are_reckoned_with(project, two_queues):
    project.member("kim")
    assert "“default” needs an approval, and nobody" in project.agent.fetch(two_queues)["shortfall"]
    queue(project, "slow", reviewers=["gone"], escalate_after=60, escalate_to=["kim"])
    assert refund(project, 80, queue="slow")["shortfall"] is None
    assert refund(project, 80, queue="slow", expires_in=30)["shortfall"]


def test_the_upgrade_has_a_worker_recount_the_requests_that_were_open(project):
    queue(project, approvals_required=2)
    request = refund(project, 80)
    Request.objects.filter(pk=request["id"]).update(shortfall=None)
    migration = import_module("reviews.migrations.0004_votes_that_count")
    migration.recount_open_requests(apps, SimpleNamespace(connection=connection))
    outbox.run(Job.objects.get(project=project.id, kind="request.recount").id)
    Job.objects.filter(kind="request.recount").delete()  # Those for other tests' projects.
    assert project.agent.fetch(request)["shortfall"] == request["shortfall"] is not None


PEOPLE = ("kim", "lee", "max", "sam")


class Team:
    """Does things at random, and keeps its own account of who has approved what."""

    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.members = {name: project.member(name) for name in PEOPLE}
        self.entitled, self.policies, self.approvers = set(PEOPLE), {}, set()
        for name in ("default", "large"):
            self.change_policy(name)
        queue_rule(project, "large", OVER_500)
        self.at_filing = dict(self.policies)
        self.id = refund(project, UNREADABLE, requested_by="Kim")["id"]

    def change_policy(self, name=None):
        pick, name = self.random, name or self.random.choice(["default", "large"])
        reviewers = pick.sample(PEOPLE, pick.choice([0, 2, 3]))
        self.policies[name] = Policy(
            approvals_required=pick.choice([1, 2, 2]),
            exclude_requester=pick.random() < 0.3,
            reviewers=[self.project.email(each) for each in reviewers],
        )
        save_queue(name, self.policies[name], actor=self.project.operator)

    def change_member(self):
        name = self.random.choice(PEOPLE)
        if name not in self.entitled:
            self.members[name] = self.project.member(name)
        elif self.random.random() < 0.5:
            self.project.member(name, "auditor")
        else:
            deactivate_member(self.members[name].id, actor=self.project.operator)
        self.entitled ^= {name}
        self.approvers -= {name}

    def vote(self):
        name, request = self.random.choice(PEOPLE), Request.objects.get(pk=self.id)
        edits = self.random.random() < 0.1
        edit = {"decision": "edit", "value": {"amount": f"9{request.revision}00"}}
        vote = VoteDraft(digest=request.digest, **(edit if edits else {"decision": "approve"}))
        try:
            decide(request.id, vote, actor=self.members[name].as_actor(Via.API))
        except Forbidden:
            return
        self.approvers = {name} if edits else self.approvers | {name}

    def meets(self, name):
        old, new = self.at_filing[name], self.policies[name]
        barred = {"kim"} if old.exclude_requester or new.exclude_requester else set()
        named = {email.partition("@")[0] for email in new.reviewers} or set(PEOPLE)
        counted = (self.approvers & self.entitled & named) - barred
        return len(counted) >= max(old.approvals_required, new.approvals_required)


@pytest.mark.parametrize("seed", range(12))
def test_whatever_happens_an_approval_has_enough_entitled_people_behind_it(project, seed):
    team = Team(project, seed)
    steps = [team.vote] * 4 + [team.change_policy, team.change_member]
    for _ in range(60):
        if not Request.objects.get(pk=team.id).is_pending:
            break
        team.random.choice(steps)()
    else:
        # With everyone back and named, it can always be finished.
        team.entitled, team.members = set(PEOPLE), {name: project.member(name) for name in PEOPLE}
        for name in team.policies:
            team.policies[name] = Policy(reviewers=[project.email(each) for each in PEOPLE])
            save_queue(name, team.policies[name], actor=project.operator)
        for _ in range(60):
            if Request.objects.get(pk=team.id).is_pending:
                team.vote()
    assert Request.objects.get(pk=team.id).state == "approved"
    assert team.meets("default")
    assert team.meets("large")
