from datetime import datetime
from functools import partial

import pytest

from feedback.client.masks import refill
from feedback.client.wire.requests import ReviewRequest
from tests.support.problems import log_length, problem
from tests.support.races import race
from tests.support.samples import approval, event, inbox_entry

pytestmark = pytest.mark.storage

BODY = {"title": "Go?", "prompt": {"secret": "one"}, "idempotency_key": "k"}


def lifetime(request):
    filed, ends = (datetime.fromisoformat(request[name]) for name in ("created_at", "expires_at"))
    return (ends - filed).total_seconds()


def test_a_request_is_a_pending_event_that_asks_for_a_person(project):
    request = project.agent.file(execution_context={"thread_id": "t"}, priority="high")
    stored = project.agent.ok("GET", f"/feedback/{request['feedback_id']}")
    assert (request["state"], request["queue"], request["priority"]) == (
        "pending",
        "default",
        "high",
    )
    assert (request["has_answer"], request["delivery"], request["decisions"]) == (False, None, [])
    assert request["url"].endswith(f"/requests/{request['id']}/")
    assert (stored["category"], stored["status"]) == ("request_for_human", "received")
    assert stored["correlation_id"] == "t"


def test_racing_repeats_file_one_request(project):
    responses = race([partial(project.agent.post, "/requests", json=BODY)] * 6)
    assert sorted(response.status_code for response in responses) == [200] * 5 + [201]
    assert len({response.json()["id"] for response in responses}) == 1


def test_a_repeat_after_the_decision_returns_the_answer(project):
    project.reviewer.decide(project.agent.ok("POST", "/requests", BODY), "reject")
    assert project.agent.ok("POST", "/requests", BODY)["answer"] is False


def test_a_key_never_returns_the_answer_to_another_question(project):
    project.agent.ok("POST", "/requests", BODY)
    length = log_length(project)
    for change in ({"prompt": {"secret": "two"}}, {"options": [1]}, {"queue": "other"}):
        problem(project.agent.post("/requests", json=BODY | change), 409)
    problem(project.agent.post("/feedback", json=event(idempotency_key="k")), 409)
    assert log_length(project) == length


def test_the_same_question_twice_has_two_digests(project):
    first, second = project.agent.file(), project.agent.file()
    response = project.reviewer.try_to_decide(second | {"digest": first["digest"]})
    problem(response, 409, "stale-digest")


def test_an_asker_who_waits_is_told_how_to_refill_its_answer(project):
    prompt = inbox_entry({"token": "hunter2"})
    request = project.agent.file(prompt)
    assert request["masked"] == [["action_request", "args", "token"]]
    decided = ReviewRequest.from_reply(project.reviewer.decide(request))
    assert refill(decided.answer, decided.refills, prompt)[0]["args"]["args"] == {
        "token": "hunter2"
    }


def test_refill_takes_the_apis_own_json(project):
    prompt = approval({"amount": 80, "logins": ({"token": "hunter2"},)})
    filed = project.agent.file(prompt)
    project.reviewer.decide(filed, "edit", value=filed["prompt"]["args"] | {"amount": 5})

    request = project.agent.ok("GET", f"/requests/{filed['id']}", params={"wait": 5})
    answer = refill(request["answer"], request["refills"], prompt)

    assert answer["args"] == {"amount": 5, "logins": [{"token": "hunter2"}]}


def test_an_agent_can_only_shorten_its_queues_deadline(project):
    project.admin.ok("PUT", "/queues/default", {"expires_in": 600})
    asked = ({}, {"expires_in": 60}, {"expires_in": 6000})
    assert [lifetime(project.agent.file(**fields)) for fields in asked] == [600, 60, 600]


def test_a_misspelt_queue_gets_the_default_queues_policy(project):
    project.admin.ok("PUT", "/queues/default", {"approvals_required": 2})
    assert project.reviewer.decide(project.agent.file(queue="defualt"))["state"] == "pending"


def test_saving_a_queue_replaces_its_policy_and_a_repeat_changes_nothing(project):
    put = partial(project.admin.ok, "PUT", "/queues/eu/refunds")
    put({"exclude_requester": True})
    saved = put({"reviewers": ["Kim@Example.com", " kim@example.com"]})
    assert (saved["name"], saved["reviewers"]) == ("eu/refunds", ["kim@example.com"])
    assert saved["exclude_requester"] is False
    length = log_length(project)
    assert (put({"reviewers": ["kim@example.com"]}), log_length(project)) == (saved, length)


def test_requests_are_filtered_and_paged(project):
    agent = project.agent
    filed = {
        "queue": agent.file(queue="x"),
        "subject_id": agent.file(subject_id="x"),
        "graph_id": agent.file(execution_context={"graph_id": "x"}),
        "thread_id": agent.file(execution_context={"thread_id": "x"}),
    }
    assert {name: agent.requests(**{name: "x"}) for name in filed} == {
        name: [request] for name, request in filed.items()
    }
    approved = project.reviewer.decide(filed["queue"])
    assert agent.requests(state=["approved", "expired"]) == [approved]
    first = agent.ok("GET", "/requests", params={"limit": 3})
    rest = agent.ok("GET", "/requests", params={"cursor": first["next_cursor"]})
    assert (rest["items"], rest["next_cursor"]) == ([approved], None)


def test_a_reviewer_sees_what_an_ambiguous_name_holds_unless_it_looks_like_a_secret(project):
    args = {"token": "USDC", "authorization": {"limit": 1000000}, "password": "USDC"}
    request = project.reviewer.fetch(project.agent.file(approval(args | {"cookie": "sid=a1b2"})))
    assert request["prompt"]["args"] == args | dict.fromkeys(("password", "cookie"), "[masked]")
