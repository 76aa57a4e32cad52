"""Review outcomes as signals."""

import pytest
from django.db import connection

from feedback.learning.projections import built_in
from feedback.log.replay import story
from feedback.records.erasure.actions import erase_events
from feedback.work.models import Job
from reviews.actions import signals as review_signals
from reviews.actions.outcomes import expire_request
from tests.learning.samples import OPENING, insights, listed, rule, signal, work
from tests.support.problems import problem
from tests.support.samples import REFUND, approval, tool_calls
from tests.support.team import UP_TO_50, auto_rule, queue, refund

IN_A_GRAPH = {"execution_context": {"graph_id": "support", "thread_id": "t1"}}


def signals(project, *fields):
    found = listed(project, "/signals", order="oldest")
    return [tuple(each[name] for name in fields) for each in found]


def test_each_outcome_is_a_signal_on_the_requests_own_event(project):
    approved, rejected, expired, cancelled = (refund(project, 80, **IN_A_GRAPH) for _ in range(4))
    project.reviewer.decide(approved)
    project.reviewer.decide(approved)
    project.reviewer.decide(rejected, "reject", comment="Too much", note="internal")
    expire_request(expired["feedback_id"], project_id=project.id)
    project.agent.ok("POST", f"/requests/{cancelled['id']}/cancel")
    assert signals(project, "action", "request_id", "feedback_id") == [
        (action, request["id"], request["feedback_id"])
        for action, request in [("approve", approved), ("reject", rejected), ("expired", expired)]
    ]
    assert len(listed(project, "/feedback")) == 4
    _, rejection, _ = listed(project, "/signals", partition_key="t1")
    assert rejection["payload"] == {"text": "", "args": {"amount": 80}, "reason": "Too much"}
    assert (rejection["channel"], rejection["latency_ms"] > 0) == ("api", True)
    (rate,) = insights(project, "approval-rates", producer="support", task_type="refund")
    assert (rate["approved"], rate["total"]) == (1, 3)
    assert insights(project, "examples")[0]["args"] == {"amount": 80}


def test_a_batch_gives_a_signal_for_each_call(project):
    corrected = REFUND | {"amount": 40}
    actions = [{"decision": "edit", "value": corrected}, {"decision": "respond", "value": "Sent"}]
    project.reviewer.decide(project.agent.file(tool_calls()), actions=actions)
    assert signals(project, "task_type", "action", "payload", "changed_paths", "edit_labels") == [
        (
            "refund",
            "edit",
            {"original": REFUND, "corrected": corrected},
            ["amount"],
            ["change_number"],
        ),
        ("email", "respond", {"response": "Sent"}, [], []),
    ]


def test_two_approvals_are_one_outcome(project):
    queue(project, approvals_required=2)
    request = project.reviewer.decide(project.agent.file("Ship it?"))
    assert signals(project, "action") == []
    project.admin.decide(request)
    assert signals(project, "producer", "task_type", "payload") == [
        ("agent", "question", {"text": "Ship it?"})
    ]


def test_an_auto_rules_decision_is_marked_and_kept_out_of_rates_and_examples(project):
    auto_rule(project, "approve", UP_TO_50)
    refund(project, 10)
    project.reviewer.decide(refund(project, 80), "reject")
    assert signals(project, "action", "is_automatic") == [("approve", True), ("reject", False)]
    assert [(r["approved"], r["total"]) for r in insights(project, "approval-rates")] == [(0, 1)]
    assert insights(project, "examples") == []


def test_an_opening_that_a_reviewer_removes_from_three_drafts_is_listed(project):
    rule(project, applies_when={"action": "edit"})
    for rest in ("Your order has shipped.", "The invoice is attached.", "We open at nine."):
        draft = approval({"body": f"Hi Kim,\n\n{OPENING} {rest}"}, action="send_email")
        request = project.agent.file(draft, **IN_A_GRAPH)
        project.reviewer.decide(request, "edit", value={"body": f"Hi Kim,\n\n{rest}"})
    (phrase,) = insights(project, "phrases", producer="support", task_type="send_email")
    assert (phrase["phrase"], phrase["count"]) == ("i hope this email finds you well", 3)
    assert len(insights(project, "patterns")) == 1
    erase_events([request["feedback_id"]], actor=project.operator)
    assert insights(project, "phrases")[0]["count"] == 2
    assert "nine" not in repr([story(request["feedback_id"]), listed(project, "/signals")])


def test_a_reviewers_words_are_redacted(project, settings):
    settings.REDACTION_POLICY = "tests.support.policies.hides_the_word_refund"
    project.reviewer.decide(project.agent.file(), "reject", comment="No refund")
    assert listed(project, "/signals")[0]["payload"]["reason"] == "No ***"


def _fail_in_the_database(*_):
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM no_such_table")


@pytest.mark.parametrize(
    "where", [(built_in, "add"), (review_signals, "draft_signal")], ids=["storing", "drafting"]
)
def test_a_fault_in_learning_loses_neither_the_decision_nor_its_signal(project, monkeypatch, where):
    rule(project, threshold=1, result_if_met="whitelist")
    request = refund(project, 80)
    with monkeypatch.context() as broken:
        broken.setattr(*where, _fail_in_the_database)
        assert project.reviewer.decide(request)["state"] == "approved"
    assert signals(project, "action") == insights(project, "patterns") == []
    work(project)
    assert signals(project, "action", "channel") == [("approve", "api")]


def test_large_outcomes_go_through_the_outbox_once_and_not_after_an_erasure(project):
    many = project.agent.file(tool_calls(**{f"tool{number}": {} for number in range(25)}))
    long = project.agent.file("word " * 20_000)
    project.reviewer.decide(many)
    project.reviewer.decide(long)
    assert signals(project, "action") == []
    erase_events([long["feedback_id"]], actor=project.operator)
    for _ in range(2):
        Job.objects.filter(project=project.id).update(state=Job.State.PENDING)
        work(project)
    assert signals(project, "task_type") == [(f"tool{number}",) for number in range(25)]


def test_only_an_admin_retracts_an_outcome(project):
    project.reviewer.decide(refund(project, 80), "reject")
    correction = signal("regenerate", correction_of=listed(project, "/signals")[0]["id"])
    problem(project.agent.post("/signals", json=correction), 403)
    project.admin.ok("POST", "/signals", correction)
    assert insights(project, "approval-rates") == []
