import json
from functools import partial

import pytest
from django.db import OperationalError

from feedback.client.wire import limits
from feedback.log import writing
from tests.support.problems import log_length, problem
from tests.support.races import race
from tests.support.samples import event, nested

AWKWARD = {
    "z": 1,
    "a": [10**40, -(2**63) - 1, 1.0, 1e-320],
    "nul\0": "a\0b",
    "é😀": {"y": 1, "b": None},
}


def batch(api, *items):
    return api.ok("POST", "/feedback/batch", {"items": items})["items"]


def test_an_event_comes_back_as_it_was_submitted(project):
    body = event(
        source="mcp_server",
        target={"type": "custom", "id": "t", "metadata": {"a": 1}},
        payload={"stars": 4},
        metadata={"lang": "en"},
        feedback_type="stars",
        subject_id="customer-1",
        correlation_id="c",
        occurred_at="2026-01-02T03:04:05+01:00",
    )
    response = project.agent.post("/feedback", json=body)
    stored = response.json()
    assert response.status_code == 201
    assert {name: stored[name] for name in body} == body | {"occurred_at": "2026-01-02T02:04:05Z"}
    assert (stored["status"], stored["resolution"]) == ("received", None)
    assert project.agent.ok("GET", f"/feedback/{stored['feedback_id']}") == stored


@pytest.mark.parametrize("document", [AWKWARD, nested(64)], ids=["awkward", "deep"])
def test_json_keeps_its_key_order_numbers_and_characters(project, document):
    agent = project.agent
    path = f"/feedback/{agent.ok('POST', '/feedback', event(payload=document))['feedback_id']}"
    agent.ok("POST", f"{path}/reject", {"resolution": document})
    request = agent.file(document, response_schema={})
    project.reviewer.decide(request, "respond", value=document)
    stored, decided = agent.ok("GET", path), agent.fetch(request)
    found = [stored["payload"], stored["resolution"], decided["prompt"], decided["answer"]]
    assert [json.dumps(each) for each in found] == [json.dumps(document)] * 4


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_the_first_and_last_moments_can_be_stored(project, moment):
    project.agent.ok("POST", "/feedback", event(occurred_at=moment))
    assert project.agent.ok("GET", "/feedback")["items"][0]["occurred_at"] == moment


def test_the_correlation_id_is_the_thread_run_checkpoint_or_own_id(project):
    ids = {"thread_id": "thread", "run_id": "run", "checkpoint_id": "checkpoint"}
    while True:
        stored = project.agent.ok("POST", "/feedback", event(execution_context=ids))
        assert stored["correlation_id"] == next(iter(ids.values()), stored["feedback_id"])
        if not ids:
            break
        del ids[next(iter(ids))]


def test_a_repeated_key_returns_the_first_event(project):
    body = event(idempotency_key="k", payload={"a": 1, "b": 2})
    first, length = project.agent.ok("POST", "/feedback", body), log_length(project)
    again = project.agent.post("/feedback", json=body | {"payload": {"b": 2, "a": 1}})
    assert (again.status_code, again.json(), log_length(project)) == (200, first, length)


@pytest.mark.parametrize(
    ("one", "other"), [({"n": 1}, {"n": True}), ({"password": "one"}, {"password": "two"})]
)
def test_a_key_with_another_body_conflicts_even_if_redaction_hides_it(project, one, other):
    first = project.agent.ok("POST", "/feedback", event(idempotency_key="k", payload=one))
    again = project.agent.post("/feedback", json=event(idempotency_key="k", payload=other))
    assert problem(again, 409, "conflict")["feedback_id"] == first["feedback_id"]


def test_racing_repeats_store_one_event(project):
    responses = race(
        [partial(project.agent.post, "/feedback", json=event(idempotency_key="k"))] * 8
    )
    assert sorted(response.status_code for response in responses) == [200] * 7 + [201]
    assert len({response.json()["feedback_id"] for response in responses}) == 1


def test_each_project_has_its_own_idempotency_keys(project, other_project):
    for each in (project, other_project):
        assert each.agent.post("/feedback", json=event(idempotency_key="k")).status_code == 201


def test_a_bad_item_loses_no_good_one(project):
    keyed = event(idempotency_key="k")
    huge = event(payload={"text": "x" * limits.MAX_ITEM_BYTES})
    outcomes = batch(project.agent, keyed, {}, 7, huge, keyed, keyed | {"source": "tool"}, event())
    statuses = [outcome.get("error", {}).get("status") for outcome in outcomes]
    assert statuses == [None, 422, 422, 413, None, 409, None]
    assert outcomes[0] == outcomes[4]
    stored = project.agent.ok("GET", "/feedback", params={"order": "oldest"})["items"]
    assert [{"feedback_id": each["feedback_id"]} for each in stored] == [outcomes[0], outcomes[6]]


def test_a_batch_keeps_its_order_across_transactions(project):
    outcomes = batch(project.agent, *(event(payload={"n": n}) for n in range(120)))
    stored = project.agent.ok("GET", "/feedback", params={"order": "oldest", "limit": 200})["items"]
    assert [each["payload"]["n"] for each in stored] == list(range(120))
    assert [each["feedback_id"] for each in stored] == [each["feedback_id"] for each in outcomes]


def test_a_batch_that_loses_the_database_midway_says_which_items_were_stored(
    project, monkeypatch, settings
):
    agent, commits = project.agent, []

    def fail_after_the_first(log, entries):
        if commits:
            raise OperationalError("the connection was lost")
        commits.append(entries)

    monkeypatch.setattr(writing, "_imported", lambda path: fail_after_the_first)
    settings.LOG_SUBSCRIBERS = ()
    outcomes = batch(agent, *[event()] * 250)
    stored = agent.ok("GET", "/feedback", params={"order": "oldest", "limit": 250})["items"]
    assert [{"feedback_id": each["feedback_id"]} for each in stored] == outcomes[:100]
    assert [outcome["error"]["status"] for outcome in outcomes[100:]] == [503] * 150


def test_a_batch_of_too_many_items_stores_none(project):
    problem(project.agent.post("/feedback/batch", json={"items": [event()] * 1001}), 413)
    assert project.agent.ok("GET", "/feedback")["items"] == []
