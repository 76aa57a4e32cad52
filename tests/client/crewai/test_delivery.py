"""An answer reaches the question that it was given for, or the delivery says why not."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.client.crewai.crew import Crew
from tests.support.waits import eventually


def test_an_answer_that_comes_before_the_pause_is_stored_is_tried_again(crew):
    flow = crew.flow("Twice")
    flow.switch("slow").touch()
    with ThreadPoolExecutor() as pool:
        kickoff = pool.submit(flow.kickoff)
        try:
            request = flow.question()
            crew.desk.reviewer.decide(request)
            eventually(lambda: crew.desk.agent.fetch(request)["delivery"]["cause"])
            handed_back = crew.desk.agent.fetch(request)["delivery"]
        finally:
            flow.switch("slow").unlink()

    assert "not stored its pause yet" in handed_back["cause"]
    assert kickoff.result() == "paused"
    assert crew.desk.agent.delivery(request)["state"] == "delivered"
    assert flow.steps == ["passed"]


def test_a_failed_resume_is_repeated_only_on_request(crew):
    flow, request = crew.pause("Article")
    flow.switch("broken").touch()

    failed = crew.answer(request, comment="Go")

    assert (failed["state"], failed["run"]) == ("failed", "error")
    assert failed["cause"] == "RuntimeError: The press is down"
    assert not flow.is_paused, "CrewAI deletes a pause before its listeners run"
    flow.switch("broken").unlink()
    assert crew.retry(request)["result"] == "published"
    assert flow.effects == [{"step": "published", "feedback": "Go", "output": "A draft"}]


def test_a_retry_does_not_answer_a_later_run_of_the_flow(crew):
    flow, request = crew.pause("Article")
    flow.switch("broken").touch()
    crew.answer(request)
    flow.switch("broken").unlink()
    flow.kickoff()

    assert crew.retry(request)["state"] == "needs_operator"
    assert (flow.steps, flow.is_paused) == ([], True)


def test_an_answer_that_was_overtaken_leaves_the_next_question_pending(crew):
    flow, first = crew.pause("Fragile")
    crew.desk.reviewer.decide(first)
    assert flow.resume_without_the_desk("") == "paused"
    second = flow.question()

    with crew.start_runner({"fragile": "Fragile"}):
        assert crew.desk.agent.delivery(first)["state"] == "stale"

    assert (flow.question()["id"], flow.steps) == (second["id"], ["passed"])


def test_an_answer_to_a_flow_that_has_finished_is_stale(crew):
    flow, request = crew.pause("Article", long_ago=True)
    flow.resume_without_the_desk("")

    assert crew.answer(request, "reject")["state"] == "stale"
    assert flow.steps == ["published"]


def test_a_new_run_under_the_same_id_withdraws_the_old_question(crew):
    flow, first = crew.pause("Article")

    flow.kickoff()

    assert crew.desk.agent.fetch(first)["state"] == "cancelled"
    assert flow.question()["id"] != first["id"]


def test_a_runner_with_another_persistence_says_so(crew):
    _, request = crew.pause("Unreached", long_ago=True)

    delivery = crew.answer(request)

    assert delivery["state"] == "failed"
    assert "same persistence" in delivery["cause"]


@pytest.mark.parametrize(
    ("name", "cause"), [("Versioned", "under version '1'"), ("Rerouted", "for rejected")]
)
def test_an_answer_is_held_after_a_deploy_that_could_misread_it(crew, name, cause):
    flow, request = crew.pause(name)

    delivery = crew.answer(request, "reject")

    assert (delivery["state"], flow.steps, flow.is_paused) == ("needs_operator", [], True)
    assert cause in delivery["cause"]


def test_a_question_that_a_deploy_has_changed_is_asked_again(crew):
    flow, request = crew.pause("Reworked")

    assert crew.answer(request)["state"] == "changed"

    assert flow.steps == []
    crew.answer(flow.question(), "edit", value={"draft": "Edited"})
    assert flow.steps == ["published"]


def test_an_answer_delivered_again_after_crashes_does_not_answer_the_next_question(crew):
    flow, first = crew.pause("Fragile")
    crew.desk.reviewer.decide(first)
    for moment in ("in-the-listener", "after-the-next-pause"):
        flow.switch(f"SIGKILL-{moment}").touch()
        assert crew.start_runner({"fragile": "Fragile"}).wait() == -signal.SIGKILL

    with crew.start_runner({"fragile": "Fragile"}):
        delivery = crew.desk.agent.delivery(first)

    assert (delivery["state"], delivery["run"]) == ("delivered", "paused")
    assert (delivery["next_requests"], flow.steps) == ([flow.question()["id"]], ["passed"])


def test_a_runner_that_wakes_after_its_lease_cannot_replace_the_next_question(crew):
    flow, first = crew.pause("Fragile")
    switch = flow.switch("SIGSTOP-in-the-listener")
    switch.touch()
    crew.desk.reviewer.decide(first)
    with crew.start_runner({"fragile": "Fragile"}) as frozen:
        eventually(lambda: not switch.exists(), timeout=60)
        with crew.start_runner({"fragile": "Fragile"}):
            assert crew.desk.agent.delivery(first)["run"] == "paused"
            second = flow.question()

            frozen.signal(signal.SIGCONT)
            frozen.wait_for_output("is left to the next resumer")

            assert crew.answer(second)["result"] == "published"


def test_a_flow_that_pauses_while_the_desk_is_away_is_reported_later(new_desk, crewai_python):
    crew = Crew(new_desk(), crewai_python)
    crew.start_agent().wait_for_output("is running")
    flow = crew.flow("Article")

    assert flow.kickoff() == "paused"
    crew.desk.serve()

    assert flow.question()["prompt"]["output"] == "A draft"
