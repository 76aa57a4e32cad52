from uuid import uuid4

from tests.support.problems import faulty_fields, problem
from tests.support.samples import tool_calls
from tests.support.team import queue, queue_rule, refund, when


def in_bulk(api, requests, decision="approve", **fields):
    items = [{"request_id": each["id"], "digest": each["digest"]} for each in requests]
    return api.post("/decisions", json={"items": items, "decision": decision, **fields})


def outcomes(response):
    return [item.get("state") or item["error"]["status"] for item in response.json()["items"]]


def test_each_item_has_its_own_result_and_a_bad_one_loses_no_good_one(project, other_project):
    queue(project, allow_bulk=True)
    queue(project, "one by one")
    queue(project, "two", allow_bulk=True, approvals_required=2)
    queue(project, "theirs", allow_bulk=True, reviewers=["kim"])
    requests = [
        refund(project, 1),
        refund(project, 2) | {"digest": "stale"},
        project.admin.decide(refund(project, 3), "reject"),
        refund(project, 4, queue="one by one"),
        refund(project, 5, queue="theirs"),
        refund(project, 6, queue="two"),
        project.agent.file(options=["a"]),
        other_project.agent.file(),
        refund(project, 7),
    ]
    expected = ["approved", 409, 409, 403, 403, "pending", 422, 404, "approved"]
    for _ in range(2):
        assert outcomes(in_bulk(project.reviewer, requests)) == expected


def test_a_bulk_rejection_carries_its_message_to_each_agent(project):
    queue(project, allow_bulk=True)
    requests = [refund(project, 1), refund(project, 2)]
    in_bulk(project.reviewer, requests, "reject", comment="Not today.")
    assert [project.agent.fetch(r)["answer"]["comment"] for r in requests] == ["Not today."] * 2


def test_an_edit_is_not_endorsed_in_bulk(project):
    queue(project, allow_bulk=True, approvals_required=2)
    edited = project.admin.decide(refund(project, 1), "edit", value={"amount": 8000})
    assert outcomes(in_bulk(project.reviewer, [edited])) == [403]


def test_a_bulk_vote_needs_a_decider_a_plain_verdict_and_a_bounded_list(project):
    one = [{"id": str(uuid4()), "digest": "d"}]
    problem(in_bulk(project.agent, one), 403)
    assert faulty_fields(in_bulk(project.reviewer, one, "edit")) == ["decision"]
    assert faulty_fields(in_bulk(project.reviewer, one * 101)) == ["items"]
    assert faulty_fields(in_bulk(project.reviewer, [])) == ["items"]


def test_a_queue_that_allows_bulk_is_no_way_through_one_that_does_not(project):
    queue(project, "quick", allow_bulk=True, reviewers=["reviewer"])
    queue_rule(project, "quick", when("tool", "eq", "lookup"))
    request = project.agent.file(tool_calls(lookup={}, refund={"amount": 900}))
    assert outcomes(in_bulk(project.reviewer, [request])) == [403]
    assert project.reviewer.decide(request)["state"] == "approved"
