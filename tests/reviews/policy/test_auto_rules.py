import pytest

from feedback.client.masks import MASK
from feedback.log.replay import story
from tests.support.problems import problem
from tests.support.samples import approval, tool_calls, tool_calls_js
from tests.support.team import OVER_500, UP_TO_50, auto_rule, queue, queue_rule, refund, when


def results(project, name="approve"):
    return project.admin.ok("GET", f"/auto-rules/{name}")["results"]


def pause(project, **question):
    thread = {"graph": "g", "thread_id": "t"}
    token = project.agent.ok("POST", "/threads/lease", thread)["token"]
    asked = {"title": "Go?", "interrupt_id": "i", "fingerprint": "f", **question}
    report = thread | {"token": token, "pauses": [asked]}
    return project.agent.ok("POST", "/threads/report", report)["requests"][0]


def test_a_rule_approves_in_its_own_name_which_outlives_it(project):
    auto_rule(project, "approve", UP_TO_50, when("tool", "eq", "refund"), name="Small")
    request = refund(project, 50)
    assert (request["state"], request["answer"]["approved"]) == ("approved", True)
    assert refund(project, 51)["state"] == "pending"

    project.admin.delete("/auto-rules/Small")

    (decision,) = project.agent.fetch(request)["decisions"]
    actors = {change.type: change.actor for change in story(request["feedback_id"])}
    assert (decision["actor_name"], decision["via"]) == ("Small (rule)", "rule")
    assert actors["request.decided"] == decision["actor"] != actors["request.filed"]
    assert refund(project, 50)["state"] == "pending"


def test_a_rule_rejects_with_its_message_and_beats_one_that_approves(project):
    auto_rule(project, "approve", when("tool", "eq", "refund"))
    auto_rule(project, "reject", OVER_500, comment="Too much.")
    request = refund(project, 900)
    assert (request["state"], request["answer"]["comment"]) == ("rejected", "Too much.")


def test_a_rule_answers_langchain_js_in_its_own_shape(project):
    auto_rule(project, "reject", OVER_500, when("tool", "eq", "refund"), comment="Too much.")
    request = project.agent.file(tool_calls_js({"amount": 900}))
    assert request["answer"] == {"decisions": [{"type": "reject", "message": "Too much."}]}


def test_nothing_is_approved_while_a_rejecting_rule_cannot_read_its_field(project):
    auto_rule(project, "approve", when("tool", "eq", "refund"))
    auto_rule(project, "reject", OVER_500)
    assert [refund(project, n)["state"] for n in (90, "900")] == ["approved", "pending"]


def test_a_missing_masked_or_ill_typed_field_leaves_it_to_a_person(project):
    auto_rule(project, "approve", UP_TO_50)
    auto_rule(project, "approve", when("args.password", "eq", MASK), name="masked")
    for args in ({}, {"amount": "5"}, {"amount": True}, {"amount": None}, {"password": "hunter22"}):
        assert project.agent.file(approval(args))["state"] == "pending"


@pytest.mark.parametrize(("second", "state"), [(2, "approved"), (99, "pending"), (900, "rejected")])
def test_it_takes_every_call_to_approve_and_any_to_reject(project, second, state):
    auto_rule(project, "approve", UP_TO_50)
    auto_rule(project, "reject", OVER_500)
    assert project.agent.file(tool_calls(a={"amount": 1}, b={"amount": second}))["state"] == state


def test_a_rule_does_not_approve_a_question_that_has_no_yes(project):
    auto_rule(project, "approve", UP_TO_50)
    assert project.agent.file({"amount": 1}, options=["a", "b"])["state"] == "pending"
    assert project.agent.file(tool_calls(["reject"], a={"amount": 1}))["state"] == "pending"


def test_no_rule_approves_in_a_queue_that_needs_two(project):
    queue(project, "large")
    auto_rule(project, "approve", when("tool", "eq", "refund"))
    auto_rule(project, "approve", OVER_500, queue="large", name="made earlier")
    queue(project, "large", approvals_required=2)
    queue_rule(project, "large", OVER_500)
    states = [refund(project, amount)["state"] for amount in (90, 900, "900")]
    assert states == ["approved", "pending", "pending"]


def test_a_rule_for_one_queue_leaves_the_others_alone(project):
    queue(project, "quick")
    auto_rule(project, "approve", UP_TO_50, queue="quick")
    assert [refund(project, 1, queue=q)["state"] for q in ("quick", "x")] == ["approved", "pending"]


def test_every_third_match_goes_to_a_person_and_a_repeated_filing_is_no_new_match(project):
    auto_rule(project, "approve", UP_TO_50, sample_one_in=3)
    states = [refund(project, 1, idempotency_key=key)["state"] for key in "aabcdef"]
    assert [index for index, state in enumerate(states) if state == "pending"] == [3, 6]
    assert (results(project)["decided"], results(project)["sampled"]) == (4, 2)


def test_a_shadow_rule_decides_nothing_and_is_compared_with_people(project):
    auto_rule(project, "approve", UP_TO_50, shadow=True)
    approved, edited, rejected, waiting = (refund(project, 10) for _ in range(4))
    project.reviewer.decide(approved)
    project.reviewer.decide(edited, "edit", value={"amount": 5})
    project.reviewer.decide(rejected, "reject")
    assert waiting["state"] == "pending"
    expected = {"decided": 0, "sampled": 0, "shadow": 4, "agreed": 1, "disagreed": 2}
    assert results(project) == expected
    assert auto_rule(project, "approve", UP_TO_50)["results"] == expected
    assert not any(auto_rule(project, "approve", OVER_500)["results"].values())


def test_an_edit_cannot_reach_what_a_rule_rejects(project):
    auto_rule(project, "reject", OVER_500, name="Ceiling")
    request = refund(project, 80)
    refusal = problem(project.reviewer.try_to_decide(request, "edit", value={"amount": 900}), 403)
    assert "Ceiling" in refusal["detail"]
    assert project.agent.fetch(request) == request


def test_ask_again_runs_the_queue_rules_anew_and_goes_to_a_person(project):
    auto_rule(project, "reject", OVER_500)
    request = pause(project, prompt={"amount": 900}, options=["pay"])
    assert request["state"] == "rejected"
    queue(project, "large", approvals_required=2)
    queue_rule(project, "large", OVER_500)
    again = project.reviewer.ok("POST", f"/requests/{request['id']}/ask-again")
    assert (again["state"], again["queue"]) == ("pending", "large")
