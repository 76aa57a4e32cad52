import json
from functools import partial

import pytest

from feedback.log.replay import story
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.races import race
from tests.support.samples import approval, inbox_entry, tool_call, tool_call_schema, tool_calls

pytestmark = pytest.mark.storage

EDITED = {"order": "A-1", "amount": 40}
MIXED = {"actions": [{"decision": "approve"}, {"decision": "reject", "comment": "No"}]}
respond = partial(dict, decision="respond")


def event_status(project, request):
    return project.agent.ok("GET", f"/feedback/{request['feedback_id']}")["status"]


@pytest.mark.parametrize(
    ("question", "vote", "state", "answer"),
    [
        ({"prompt": None}, {}, "approved", True),
        ({}, {"decision": "reject"}, "rejected", False),
        ({"answers": {"approve": 0, "reject": None}}, {}, "approved", 0),
        ({"answers": {"approve": 0, "reject": None}}, {"decision": "reject"}, "rejected", None),
        ({"options": ["", "b"]}, respond(value=""), "answered", ""),
        ({"response_schema": {}}, respond(value=None), "answered", None),
        ({"response_schema": {"type": "object"}}, respond(value={}), "answered", {}),
        ({"response_schema": {"type": "boolean"}}, respond(value=False), "rejected", False),
        (
            {"prompt": tool_call(), "response_schema": tool_call_schema()},
            {"decision": "edit", "value": EDITED},
            "approved",
            {"type": "edit", "edited_action": {"name": "refund", "args": EDITED}},
        ),
        (
            {"prompt": tool_calls()},
            MIXED,
            "answered",
            {"decisions": [{"type": "approve"}, {"type": "reject", "message": "No"}]},
        ),
        (
            {"prompt": [inbox_entry()]},
            {"decision": "reject"},
            "rejected",
            [{"type": "ignore", "args": None}],
        ),
    ],
)
def test_a_decision_closes_a_request_with_its_dialects_answer(
    project, question, vote, state, answer
):
    request = project.agent.file(**question)
    project.reviewer.decide(request, **vote)
    closed = project.agent.fetch(request)
    assert (closed["state"], closed["has_answer"]) == (state, True)
    assert json.dumps(closed["answer"]) == json.dumps(answer)
    assert event_status(project, request) == ("rejected" if state == "rejected" else "resolved")


def test_an_approval_is_answered_for_its_own_request(project):
    request = project.agent.file(approval())
    answer = project.reviewer.decide(request, "edit", value=EDITED, comment="Half")["answer"]
    assert (answer["request_id"], answer["approved"]) == (request["id"], True)
    assert (answer["args"], answer["comment"]) == (EDITED, "Half")


def test_a_rejection_that_the_agent_cannot_hear_has_no_answer(project):
    closed = project.reviewer.decide(project.agent.file(options=["a"]), "reject")
    assert (closed["state"], closed["has_answer"]) == ("rejected", False)


def test_the_log_tells_who_decided_what(project):
    request = project.agent.file()
    project.reviewer.decide(request)
    changes = story(request["feedback_id"])
    assert [change.type for change in changes] == [
        *("feedback.received", "request.filed", "request.voted", "feedback.acknowledged"),
        *("request.decided", "feedback.handled", "feedback.resolved"),
        "feedback.captured",
    ]
    vote = changes[2]
    assert (vote.actor, vote.via) == (project.member("reviewer").actor_id, "api")
    assert vote.data["digest"] == request["digest"]


def test_a_note_is_for_people_and_a_comment_for_the_agent_too(project):
    request = project.agent.file(approval())
    decided = project.reviewer.decide(request, "reject", comment="Sorry", note="Looks like fraud")
    assert decided["decisions"][0]["note"] == "Looks like fraud"
    for path in ("/requests", f"/requests/{request['id']}"):
        assert "Sorry" in project.agent.get(path).text
        assert "fraud" not in project.agent.get(path).text


def test_a_refused_vote_changes_nothing(project):
    reviewer, request = project.reviewer, project.agent.file(approval())
    length = log_length(project)
    problem(reviewer.try_to_decide(request | {"digest": "0" * 64}), 409, "stale-digest")
    wrong_type = reviewer.try_to_decide(request, "edit", value=EDITED | {"amount": "40"})
    assert faulty_fields(wrong_type) == ["value.amount"]
    assert (project.agent.fetch(request), log_length(project)) == (request, length)


@pytest.mark.parametrize(
    "vote", [{}, {"decision": "reject"}, {"decision": "edit", "value": EDITED}]
)
def test_repeating_ones_own_decision_changes_nothing(project, vote):
    request = project.agent.file(approval())
    first, length = project.reviewer.decide(request, **vote), log_length(project)
    assert (project.reviewer.decide(request, **vote), log_length(project)) == (first, length)


def test_a_closed_request_tells_a_latecomer_who_decided_what(project):
    request = project.agent.file()
    closed = project.reviewer.decide(request)
    for late, verdict in ((project.admin, "approve"), (project.reviewer, "reject")):
        refusal = problem(late.try_to_decide(request, verdict), 409, "already-closed")
        assert (refusal["state"], refusal["closed_by"]) == ("approved", project.email("reviewer"))
    problem(project.agent.post(f"/requests/{request['id']}/cancel"), 409, "already-closed")
    assert project.reviewer.fetch(request) == closed


def test_a_cancelled_request_has_no_answer_and_takes_no_decision(project):
    request = project.agent.file()
    cancel = partial(project.agent.ok, "POST", f"/requests/{request['id']}/cancel")
    cancelled = cancel({"reason": "Order withdrawn"})
    assert (cancelled["state"], cancelled["has_answer"]) == ("cancelled", False)
    assert cancel({"reason": "Again"})["reason"] == "Order withdrawn"
    assert event_status(project, request) == "cancelled"
    problem(project.reviewer.try_to_decide(request), 409, "already-closed")


def test_twenty_racing_decisions_give_one_outcome(served):
    request = served.agent.file(options=list(range(20)))
    people = [served.reviewer, served.second, served.admin]
    responses = race(
        partial(people[n % 3].try_to_decide, request, "respond", value=n) for n in range(20)
    )
    (winner,) = [n for n, response in enumerate(responses) if response.is_success]
    closed = served.agent.fetch(request)
    (decision,) = closed["decisions"]
    assert closed["answer"] == decision["value"] == winner
    for response in responses[:winner] + responses[winner + 1 :]:
        refusal = problem(response, 409, "already-closed")
        assert (refusal["state"], refusal["closed_by"]) == ("answered", decision["actor_name"])
