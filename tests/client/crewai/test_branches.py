"""A question in a parallel branch is asked, or the flow fails and says which one it would lose."""

import json
from concurrent.futures import ThreadPoolExecutor
from xmlrpc.client import Fault

import pytest

from tests.client.crewai.crew import INSIDE


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("TwoStarts", "left|right"),
        ("TwoReviews", "finance"),
        ("SlowBranch", "check"),
        ("AsksAfterJoin", "sign_off"),
        ("BothRace", "left|right"),
    ],
)
def test_a_flow_that_would_lose_a_question_fails_before_it_asks(crew, name, lost):
    flow = crew.flow(name)

    with pytest.raises(Fault, match=f"because `({lost})` would never be asked"):
        flow.kickoff()

    assert (crew.desk.agent.requests(thread_id=flow.id), flow.is_paused) == ([], False)


def test_a_pause_that_crewai_ignores_fails_the_flow_and_is_withdrawn(crew):
    flow = crew.flow("OneRaces")

    with pytest.raises(Fault, match="did not pause at `left`"):
        flow.kickoff()

    assert [each["state"] for each in crew.desk.agent.requests(thread_id=flow.id)] == ["cancelled"]


def test_a_resumed_flow_that_would_lose_a_question_is_flagged(crew):
    _, request = crew.pause("ForksLater")

    delivery = crew.answer(request)

    assert delivery["state"] == "failed"
    assert "would never be asked" in delivery["cause"]


@pytest.mark.parametrize(("size", "asker"), [("small", "clerk"), ("large", "manager")])
def test_other_routes_and_branches_without_a_question_let_a_flow_pause(crew, size, asker):
    _, request = crew.pause("OneWayOrAnother", size=size)

    assert request["execution_context"]["node_id"] == asker


def test_parallel_questions_that_wait_are_all_asked(crew):
    flow, asked = crew.flow("TwoWaits"), []
    with ThreadPoolExecutor() as pool:
        kickoff = pool.submit(flow.kickoff)
        for _ in range(2):
            asked.append(flow.question())
            crew.desk.reviewer.decide(asked[-1])

    assert kickoff.result() == "Finance"
    assert [request["prompt"]["output"] for request in asked] == ["Legal", "Finance"]


def test_generated_flows_ask_all_of_their_questions_or_fail(crew, tmp_path):
    process = crew.spawn(INSIDE / "random_flows.py", 40, tmp_path / "results.json")
    assert process.wait(timeout=200) == 0, process.output[-3000:]
    results = json.loads((tmp_path / "results.json").read_text())

    paused = [each for each in results if each["desk"] is not None]
    assert [each for each in paused if each["desk"] != each["unpaused"]] == []
    assert sum(len(each["desk"]) > 1 for each in paused) >= 5
    assert len(results) - len(paused) >= 5
