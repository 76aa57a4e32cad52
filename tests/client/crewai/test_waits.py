"""With `wait`, the flow stays in its own process, and needs no runner."""

from concurrent.futures import ThreadPoolExecutor
from xmlrpc.client import Fault

import pytest

from feedback.client.dialects.base import EXPIRY_MESSAGE
from tests.support.waits import eventually


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor()
    yield pool
    pool.shutdown(wait=False)


@pytest.mark.parametrize("comment", [None, "Neither approved nor rejected"])
@pytest.mark.parametrize(("decision", "step"), [("approve", "published"), ("reject", "discarded")])
def test_the_flow_goes_on_with_the_exact_outcome(crew, pool, decision, step, comment):
    flow = crew.flow("Waiting")
    kickoff = pool.submit(flow.kickoff)

    decided = crew.desk.reviewer.decide(flow.question(), decision, comment=comment)

    assert (kickoff.result(), decided["delivery"]) == (step, None)
    assert flow.effects == [{"step": step, "feedback": comment or "", "output": "A draft"}]


def test_an_edited_draft_keeps_its_class(crew, pool):
    flow = crew.flow("WaitingWithModel")
    kickoff = pool.submit(flow.kickoff)

    crew.desk.reviewer.decide(flow.question(), "edit", value={"draft": {"text": "Hello"}})

    assert kickoff.result() == "published"
    assert flow.effects[0]["output"] == "Letter(text='Hello')"


def test_an_edited_draft_keeps_the_types_within_it(crew, pool):
    flow = crew.flow("WaitingWithPrice")
    kickoff = pool.submit(flow.kickoff)

    draft = {"lines": [{"price": "4.20", "count": 3}]}
    crew.desk.reviewer.decide(flow.question(), "edit", value={"draft": draft})

    assert kickoff.result() == "published"
    assert flow.effects[0]["output"] == {"lines": [{"price": "Decimal('4.20')", "count": 3}]}


def test_a_timeout_expires_the_request_and_rejects(crew):
    flow = crew.flow("Impatient")

    assert flow.kickoff() == "discarded"

    assert flow.effects[0]["feedback"] == EXPIRY_MESSAGE
    assert [r["state"] for r in crew.desk.agent.requests(thread_id=flow.id)] == ["expired"]


def test_a_timeout_raises_where_no_outcome_means_no(crew):
    flow = crew.flow("ImpatientChoice")

    with pytest.raises(Fault, match=r"NoAnswer.*The request is expired"):
        flow.kickoff()

    assert flow.steps == []


def test_a_cancelled_request_raises(crew, pool):
    flow = crew.flow("Waiting")
    kickoff = pool.submit(flow.kickoff)

    crew.desk.agent.ok("POST", f"/requests/{flow.question()['id']}/cancel")

    with pytest.raises(Fault, match=r"NoAnswer.*The request is cancelled"):
        kickoff.result()


def test_the_event_loop_goes_on_during_a_wait(crew, pool):
    flow = crew.flow("Busy")
    kickoff = pool.submit(flow.kickoff)
    request = flow.question()

    flow.switch("go").touch()

    assert eventually(lambda: flow.steps) == ["carried on"]
    assert not kickoff.done()
    crew.desk.reviewer.decide(request)
    kickoff.result()
