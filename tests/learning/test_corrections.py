"""One reaction counts once and is one open item, however often it is corrected."""

import re

import pytest

from feedback.log.replay import story
from feedback.records.erasure.actions import erase_events
from tests.learning.samples import insights, listed, rule, send, signal
from tests.routing.support import fetch, route
from tests.routing.test_built_in import settle
from tests.sources.senders import Sender, mint, signals, vote
from tests.support.problems import log_length, problem
from tests.support.races import race
from tests.support.team import refund
from tests.support.visitors import Visitor

pytestmark = pytest.mark.storage


@pytest.fixture
def admin(project):
    return Visitor(project.member("boss", "admin"))


def counted(project):
    return [each["id"] for each in listed(project, "/signals", is_counted=True)]


def change_a_vote(project, then=lambda: None):
    token = mint(project.agent, actor="user-17")
    for thumb, reason in [("down", None), ("down", "It quoted the wrong order."), ("up", None)]:
        vote(token, thumb, reason=reason)
        then()
    return [each["id"] for each in signals(project.agent)]


def rows_on(page):
    return re.findall(r'<a class="row" href="/feedback/([^/]+)/"', page.html)


def test_a_vote_that_changes_is_one_open_item_with_its_history(project, admin):
    sent = change_a_vote(project)
    assert [each["feedback_id"] for each in listed(project, "/feedback", status="received")] == [
        sent[-1]
    ]
    assert rows_on(admin.open("/feedback/")) == [sent[-1]]
    assert rows_on(admin.open("/feedback/", text="wrong order")) == [sent[1]]
    assert rows_on(admin.open("/feedback/", status="cancelled")) == [sent[1]]
    history = r"Thumbs down .* Replaced Thumbs down .* wrong order\. Replaced Thumbs up .* Counts"
    for event_id in sent:
        assert re.search(history, admin.open(f"/feedback/{event_id}/").text)


@pytest.mark.parametrize("is_worker_prompt", [True, False])
def test_a_vote_that_changes_has_one_open_review(project, is_worker_prompt):
    route(project, "review")
    sent = change_a_vote(project, lambda: is_worker_prompt and settle(project))
    settle(project)
    (pending,) = project.dashboard.requests(state="pending")
    assert sent[-1] in pending["links"][0]["url"]


def test_feedback_that_was_resolved_stays_so_when_it_is_corrected(project):
    first = send(project)["id"]
    for verb in ("acknowledge", "handle", "resolve"):
        project.agent.ok("POST", f"/feedback/{first}/{verb}")
    correction = send(project, "reject", correction_of=first)["id"]
    assert (fetch(project, first)["status"], counted(project)) == ("resolved", [correction])


def test_of_corrections_at_once_the_last_counts(project):
    first = send(project)["id"]
    sent = race([lambda: send(project, "reject", correction_of=first)] * 5)
    assert counted(project) == [max(sent, key=lambda each: each["position"])["id"]]


def test_an_erased_correction_does_not_break_the_chain(project):
    first = send(project)["id"]
    erased = send(project, correction_of=first)["id"]
    erase_events([erased], actor=project.operator)
    send(project, correction_of=first)
    last = send(project, correction_of=erased)["id"]
    assert counted(project) == [last]


def test_nobody_retracts_anothers_correction_by_way_of_their_own_signal(project):
    source = Sender(project.admin)
    theirs, own = source.send().json()["id"], send(project)["id"]
    repeatable = signal(correction_of=own, idempotency_key="k")
    project.agent.ok("POST", "/signals", repeatable)
    standing = [
        project.admin.ok("POST", "/signals", signal("reject", correction_of=pk))["id"]
        for pk in (theirs, own)
    ]
    refused = project.agent.post("/signals", json=signal(correction_of=own))
    assert "someone else has corrected" in problem(refused, 409)["detail"]
    problem(source.send(signal(correction_of=theirs)), 409)
    assert project.agent.post("/signals", json=repeatable).status_code == 200
    assert counted(project) == standing[::-1]


def test_an_admin_retracts_a_signal_in_the_console(project, admin):
    rule(project, threshold=1)
    pk = send(project, "reject")["id"]
    opened = admin.open(f"/feedback/{pk}/")
    page = admin.submit(opened, "Retract the signal")
    assert "Retract the signal" not in page.buttons
    assert "retracted its signal" in page.text
    assert counted(project) == insights(project, "approval-rates") == []
    assert insights(project, "patterns", state="active") == []
    assert (fetch(project, pk)["status"], rows_on(admin.open("/feedback/"))) == ("cancelled", [pk])
    length = log_length(project)
    assert "is retracted" in admin.submit(opened, "Retract the signal").text
    assert log_length(project) == length
    later = send(project, correction_of=pk)["id"]
    assert (counted(project), rows_on(admin.open("/feedback/"))) == ([later], [later])


def test_a_page_from_before_a_correction_retracts_nothing(project, admin):
    pk = send(project)["id"]
    opened = admin.open(f"/feedback/{pk}/")
    correction = send(project, correction_of=pk)["id"]
    assert "Nothing was retracted" in admin.submit(opened, "Retract the signal").text
    assert counted(project) == [correction]


def test_retracting_a_reviews_outcome_leaves_the_decision(project, admin):
    request = project.reviewer.decide(refund(project, 80))
    admin.submit(admin.open(f"/feedback/{request['feedback_id']}/"), "Retract the signal")
    assert counted(project) == insights(project, "examples") == []
    assert project.agent.fetch(request)["state"] == "approved"
    assert story(request["feedback_id"])[-1].type == "feedback.retracted"


def test_only_an_admin_of_its_project_retracts(project, other_project):
    pk = send(project)["id"]
    for member, status in [
        (project.member("kim"), 403),
        (project.member("sam", "auditor"), 403),
        (other_project.member("boss", "admin"), 404),
    ]:
        visitor = Visitor(member)
        assert "Retract the signal" not in visitor.open(f"/feedback/{pk}/").buttons
        assert visitor.post(f"/signals/{pk}/retract/").status == status
    assert counted(project) == [pk]
