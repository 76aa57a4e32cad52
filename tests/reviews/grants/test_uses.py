"""What a grant approves, what it leaves to a person, and what the record then says."""

import json
from base64 import urlsafe_b64decode
from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from feedback.log.replay import story
from feedback.work.models import Job
from tests.reviews.console.scenes import PausedThread, question
from tests.support.grants import HOUR, UP_TO_80, any_value, ask, give, listed, passes, state_of
from tests.support.races import race
from tests.support.samples import CALL_SHAPES, REFUND, approval, tool_calls
from tests.support.team import OVER_500, UP_TO_50, auto_rule, queue, queue_rule, when


@pytest.mark.storage
def test_a_grant_approves_the_same_call_in_its_own_name(project, auditor):
    first = ask(project)
    grant = give(project, request=first)
    assert grant["summary"] == (
        'For 1 hour, agent (key) in "shop" may make any number of calls of "refund" on the same '
        'thread without review, if order is "A-1" and amount is 80.'
    )
    again = ask(project)
    (vote,) = again["decisions"]
    name = f"{project.email('reviewer')}'s grant"
    assert (again["state"], again["answer"]["approved"]) == ("approved", True)
    assert (vote["actor"], vote["actor_name"], vote["via"]) == (
        f"grant:{grant['id']}",
        name,
        "grant",
    )
    (use,) = (each for each in story(first["feedback_id"]) if each.type == "grant.used")
    assert (use.actor, use.data["request_id"]) == (vote["actor"], again["id"])
    assert f"member:{use.data['giver_id']}" == grant["giver"]
    assert listed(project.admin)[0]["used_calls"] == 1
    page = auditor.open(again).text
    assert f"Approved by {name}" in page
    assert "No person looked at this request" in page
    audited = auditor.open(f"/admin/reviews/request/{again['id']}/change/")
    assert name in audited.text
    assert "What they saw" not in audited.text
    assert "What it approved" in auditor.open(f"/admin/reviews/grant/{grant['id']}/change/").text
    assert not Job.objects.filter(about=again["feedback_id"]).exists()


def test_the_evidence_of_a_use_holds_the_grant_and_its_giver(project, auditor):
    grant, again = give(project), ask(project)
    reply = auditor.client.get("/admin/evidence/", {"request": again["id"], "format": "json"})
    evidence = json.loads(reply.getvalue())
    assert {"grant.given", "grant.used", "member.added"} <= {e["type"] for e in evidence["entries"]}
    assert evidence["actors"][grant["giver"]] == project.email("reviewer")
    assert evidence["actors"][f"grant:{grant['id']}"].endswith("'s grant")


def test_anything_that_differs_waits_for_a_person(project):
    give(project)
    queue(project, "other", longest_grant=HOUR)
    for changed in (
        {"args": REFUND | {"amount": 79}},
        {"args": REFUND | {"amount": "80"}},
        {"args": REFUND | {"force": None}},
        {"args": {"order": "A-1"}},
        {"prompt": approval(action="Refund")},
        {"prompt": {"action": "refund", "args": REFUND}},
        {"thread": "t2"},
        {"thread": None},
        {"graph": "other"},
        {"queue": "other"},
        {"by": project.key(name="stranger")},
        {"attachments": [{"name": "note.txt", "text": "Pay twice"}]},
    ):
        assert not passes(project, **changed), changed
    assert passes(project, by=project.key(name="agent"))


def test_a_condition_frees_only_its_own_argument(project):
    asked = {"amount": 80, "note": "Late", "to": {"name": "Kim", "iban": "X"}}
    give(project, UP_TO_80, any_value("note"), any_value("to.name"), request=ask(project, asked))
    assert passes(project, asked | {"amount": 1.5, "note": None, "to": {"name": 1, "iban": "X"}})
    for changed in ({"amount": 81}, {"amount": "8"}, {"to": {"name": "Kim", "iban": "Y"}}):
        assert not passes(project, asked | changed)
    assert not passes(project, {"amount": 80, "to": asked["to"]})
    assert not passes(project, asked | {"to.name": "Lee"})


@pytest.mark.parametrize("operator", ["runs", "starts_with"])
def test_leading_words_let_no_second_command_through(project, operator):
    first = ask(project, {"command": "git status"})
    give(project, when("args.command", operator, "git status"), request=first)
    assert passes(project, {"command": "git status --short"})
    for command in ("git status && git push", "git status $(id)", "git status > x", "git push"):
        assert not passes(project, {"command": command})


def test_a_masked_secret_matches_nothing(project):
    give(project, any_value("order"))
    assert not passes(project, REFUND | {"order": "sk-" + "a1" * 15})
    assert not passes(project, REFUND | {"order": "[masked]"})
    refusal = project.reviewer.try_to_decide(ask(project, {"password": "hunter22"}), grant={})
    assert "masked secret" in refusal.json()["detail"]


def test_after_an_edit_the_grant_is_for_the_edited_arguments(project):
    edited = REFUND | {"amount": 50}
    project.reviewer.decide(ask(project), "edit", value=edited, grant={})
    assert (passes(project, edited), passes(project, REFUND)) == (True, False)


@pytest.mark.parametrize("dialect", CALL_SHAPES)
def test_it_works_in_each_dialect_of_tool_calls(project, dialect):
    give(project, UP_TO_80, request=ask(project, prompt=CALL_SHAPES[dialect](REFUND)))
    assert passes(project, prompt=CALL_SHAPES[dialect](REFUND | {"amount": 5}))


def test_a_graphs_next_question_is_approved_and_delivered(project):
    thread = PausedThread(project.agent, question(prompt=approval()))
    give(project, request=thread.request)
    thread.deliver(question("next", prompt=approval()), state="delivered", run="paused")
    _, second = project.agent.requests(thread_id=thread.name)
    assert (second["state"], second["delivery"]["state"]) == ("approved", "waiting")


def test_a_guarded_call_is_claimed_as_it_is_filed_with_a_receipt_that_names_the_giver(project):
    def file(**fields):
        context = {"graph_id": "shop", "thread_id": "t1"}
        call = {"title": "Refund", "prompt": approval(), "execution_context": context}
        return project.agent.ok("POST", "/calls", call | fields)

    grant = give(project, request=file()["request"])
    claim = file(holder="h" * 32)["claim"]
    assert claim["args"] == REFUND
    signed = json.loads(urlsafe_b64decode(claim["receipt"].split(".")[1] + "=="))
    (approver,) = signed["approved_by"]
    assert (approver["id"], approver["given_by"]["id"]) == (f"grant:{grant['id']}", grant["giver"])


def test_several_calls_need_a_grant_each(project):
    refunds = give(project, request=ask(project, prompt=tool_calls()), call=0, max_calls=2)
    second = ask(project, prompt=tool_calls())
    assert (second["state"], listed(project.admin)[0]["used_calls"]) == ("pending", 0)
    emails = give(project, by=project.person("lee"), request=second, call=1)
    voters = {vote["actor"] for vote in ask(project, prompt=tool_calls())["decisions"]}
    assert voters == {f"grant:{refunds['id']}", f"grant:{emails['id']}"}
    twice = tool_calls(refund=REFUND)
    twice["action_requests"] *= 2
    assert not passes(project, prompt=twice)
    assert passes(project)


def test_like_requests_that_already_wait_still_need_a_person(project):
    waiting = ask(project)
    give(project)
    assert project.agent.fetch(waiting)["state"] == "pending"


@pytest.mark.storage
def test_racing_calls_never_overspend_a_count(project):
    grant = give(project, max_calls=3)
    assert sum(race(partial(passes, project) for _ in range(10))) == 3
    assert state_of(project, grant) == "spent"


def test_a_repeated_filing_spends_nothing(project):
    give(project, max_calls=2)
    assert all(passes(project, idempotency_key="once") for _ in range(3))
    assert listed(project.admin)[0]["used_calls"] == 1


def test_rules_outrank_a_grant(project):
    give(project, any_value("amount"))
    auto_rule(project, "reject", OVER_500)
    auto_rule(project, "reject", when("args.amount", "eq", 1), name="shadow", shadow=True)
    auto_rule(project, "approve", when("args.amount", "eq", 2), sample_one_in=2)
    assert ask(project, REFUND | {"amount": 900})["state"] == "rejected"
    assert not passes(project, REFUND | {"amount": "900"})
    assert passes(project, REFUND | {"amount": 1})
    assert [passes(project, REFUND | {"amount": 2}) for _ in range(2)] == [True, False]
    queue(project, "large", longest_grant=HOUR)
    queue_rule(project, "large", when("args.amount", "gt", 100))
    assert (passes(project, REFUND | {"amount": 200}), passes(project)) == (False, True)


def test_a_barred_requesters_grant_does_not_approve_their_own_request(project):
    give(project)
    queue(project, longest_grant=HOUR, exclude_requester=True)
    assert not passes(project, requested_by=project.email("reviewer"))
    assert passes(project, requested_by=project.email("lee"))


def test_uses_are_no_persons_approvals_in_learning_or_in_a_rules_results(project):
    give(project, any_value("amount"))
    auto_rule(project, "approve", UP_TO_50, shadow=True)
    assert passes(project, REFUND | {"amount": 5})
    signals = project.admin.ok("GET", "/signals")["items"]
    assert sorted(signal["is_automatic"] for signal in signals) == [False, True]
    results = project.admin.ok("GET", "/auto-rules/approve")["results"]
    assert (results["shadow"], results["agreed"]) == (1, 0)
    tried = project.admin.ok(
        "POST", "/backtests", {"decision": "approve", "conditions": [UP_TO_80]}
    )
    assert (tried["agreed"], tried["automatic"]) == (1, 1)


def test_matching_takes_one_query_and_none_where_grants_are_off(project):
    give(project)
    queue(project, "plain")
    for name, expected in (("default", 1), ("plain", 0)):
        with CaptureQueriesContext(connection) as captured:
            ask(project, queue=name)
        assert sum('FROM "reviews_grant" WHERE' in each["sql"] for each in captured) == expected
