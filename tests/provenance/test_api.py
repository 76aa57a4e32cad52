"""`POST /provenance` and `GET /provenance/runs/{run_id}`."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feedback.client.documents import compact
from feedback.client.wire.provenance import MAX_RECORD_BYTES
from feedback.provenance import actions
from tests.provenance.samples import SampleRun, bodies, send
from tests.support.problems import faulty_fields, log_length, problem
from tests.support.races import race
from tests.support.stored import tables_holding

pytestmark = pytest.mark.storage

TOKEN = "sk-" + "p4Vn" * 8


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(order=st.permutations([0, 0, 1, 1, 2, 2, 3]), cut=st.integers(0, 7))
def test_any_order_and_any_repeats_give_the_same_run(project, order, cut):
    run = SampleRun(continues=SampleRun())
    records = [run.execution("running"), run.execution("interrupted")]
    records += [run.record("node", node_id="ask"), run.record("decision", selected_action="go")]
    for part in (order[:cut], order[cut:]):
        assert send(project.agent, *(records[index] for index in part)) == []

    stored = run.read(project.agent).json()
    assert (stored["status"], stored["continuation_of"]) == ("interrupted", run.continues.id)
    assert stored["records"] == records[1:]


def test_racing_copies_are_stored_once(project):
    run, agent = SampleRun(), project.agent
    records = [run.execution(), run.record("node")]
    assert race([lambda: send(agent, *records)] * 4) == [[]] * 4
    assert run.read(agent).json()["records"] == records


def test_a_reason_cannot_be_rewritten_nor_a_run_moved(project):
    run = SampleRun()
    decision = run.record("decision", selected_action="refund")
    run.store(project.agent, decision)
    rewritten = {"kind": "decision", "body": decision["body"] | {"selected_action": "other"}}
    disguised = {
        "kind": "execution",
        "body": run.execution()["body"] | {"id": decision["body"]["id"]},
    }
    moved = run.record("node", context=run.context | {"thread_id": "elsewhere"})

    refused = send(project.agent, rewritten, run.execution("failed"), disguised, moved)

    assert [(each["index"], each["error"]["status"]) for each in refused] == [(2, 409), (3, 409)]
    assert run.read(project.agent).json()["records"] == [run.execution(), decision]


def test_runs_name_each_other_and_stay_out_of_the_log(project):
    agent = project.agent
    before, first = log_length(project), SampleRun()
    second = SampleRun(continues=first).store(agent)
    assert first.store(agent).read(agent).json()["continued_by"] == [second.id]
    assert log_length(project) == before


def test_what_a_newer_library_adds_comes_back_as_it_was_sent(project):
    run = SampleRun()
    novel = run.record("forecast", z=2**70, a="nul \0")
    assert compact(run.store(project.agent, novel).read(project.agent).json()["records"][1]) == (
        compact(novel)
    )


def test_a_bad_record_is_named_and_loses_no_good_one(project):
    run = SampleRun()
    bad = {
        "body": 7,
        "kind": {"body": {}},
        "body.id": run.record("node", id=""),
        "body.timestamp": run.record("node", timestamp=2026),
        "body.context.run_id": run.record("node", context={"run_id": "nul \0"}),
        "body.status": run.record("execution", started_at="2026-01-01T00:00:00Z"),
    }
    refused = send(project.agent, *bad.values(), run.execution())
    assert [each["error"]["errors"][0]["field"] for each in refused] == list(bad)
    assert run.read(project.agent).json()["status"] == "completed"
    assert faulty_fields(project.agent.post("/provenance", json={"records": 1})) == ["records"]
    problem(project.agent.post("/provenance", json={"records": [1] * 1001}), 413)
    problem(project.agent.get("/provenance/runs/%00"), 404)


def test_only_those_entitled_write_and_read(project, other_project):
    run = SampleRun().store(project.agent)
    problem(run.read(other_project.agent), 404)
    run.store(other_project.agent, run.record("node"))
    assert bodies(run.read(project.reviewer).json(), "node") == []
    problem(run.read(project.key(["write"])), 403)
    problem(project.key(["read"]).post("/provenance", json={"records": []}), 403)
    assert send(project.key(["resume"]), run.record("tool")) == []

    limited = project.key(graphs=["other"])
    posing = run.record("node", context=run.context | {"graph_id": "other"})
    refused = send(limited, run.record("node"), posing)
    assert [each["error"]["status"] for each in refused] == [403, 403]


def test_the_desk_masks_what_a_client_did_not(project, caplog):
    run = SampleRun()
    run.store(
        project.agent,
        run.record("decision", factors=[{"name": "db_password", "value": "walrus42tusk"}]),
        run.record("evidence", summary="Signed in with walrus42tusk"),
        run.record("state", changes=[{"path": "signing_key", "before": "otter", "after": "stoat"}]),
        run.record("exception", message="x" * 3990 + f" {TOKEN} " + "y" * MAX_RECORD_BYTES),
    )
    said = {"role": "tool", "text": f"Used heron77wing and {TOKEN}"}
    project.agent.file({"api_key": "heron77wing"}, messages=[said])

    (evidence,) = bodies(run.read(project.agent).json(), "evidence")
    assert evidence["summary"] == "Signed in with [masked]"
    for secret in ("walrus42tusk", '"otter"', '"stoat"', "heron77wing", TOKEN[:8]):
        assert tables_holding(secret) == set()
        assert secret not in caplog.text


def test_the_operators_policy_applies(project, settings):
    settings.REDACTION_POLICY = "tests.support.policies.hides_the_word_refund"
    run = SampleRun()
    stored = run.store(project.agent, run.record("evidence", summary="a refund")).read(
        project.agent
    )
    assert bodies(stored.json(), "evidence")[0]["summary"] == "a ***"


@pytest.mark.parametrize("policy", ["raises", "forgets_to_return", "returns_a_set"])
def test_nothing_is_stored_if_the_policy_fails(project, settings, caplog, policy):
    settings.REDACTION_POLICY, run = f"tests.support.policies.{policy}", SampleRun()
    (refusal,) = send(project.agent, run.record("evidence", summary=TOKEN))
    assert "The redaction policy failed" in refusal["error"]["detail"]
    problem(run.read(project.agent), 404)
    assert TOKEN not in caplog.text


def test_a_long_run_is_cut_but_keeps_its_reasons_and_its_end(project, monkeypatch):
    monkeypatch.setattr(actions, "MAX_RUN_RECORDS", 3)
    run = SampleRun()
    nodes = [run.record("node", said="é" * 100_000) for _ in range(4)]

    refused = send(project.agent, *nodes, run.record("decision"), run.execution())

    stored = run.read(project.agent).json()
    assert [each["index"] for each in refused] == [3]
    assert (stored["is_cut"], stored["status"], len(stored["records"])) == (True, "completed", 5)
    assert all(len(compact(body).encode()) <= MAX_RECORD_BYTES for body in bodies(stored, "node"))


def test_asking_again_from_another_run_is_the_same_request(project):
    first, again = (SampleRun().file(project.agent, idempotency_key="k") for _ in range(2))
    assert (again["id"], again["provenance"]) == (first["id"], first["provenance"])
    event = project.agent.ok("GET", f"/feedback/{first['feedback_id']}")
    assert event["provenance"] == first["provenance"] is not None
