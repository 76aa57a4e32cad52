"""A thread's waiting answers are delivered together."""

from langgraph.types import interrupt

from feedback.client.langgraph import supervise
from tests.agents.common import on_thread
from tests.agents.graphs import asks, fanned_out

THREAD = on_thread("t")
EMPTY = {"notes": []}


def test_all_of_a_threads_waiting_answers_are_delivered_in_one_resume(real):
    runs, resumes = [], []

    def ask(state):
        runs.append(state["item"])
        return {"notes": [interrupt(state["item"])]}

    agent = supervise(fanned_out(12, ask), name="g", context=resumes.append)
    agent.invoke(EMPTY, THREAD)
    for index, request in enumerate(real.pending()):
        real.vote(request, decision="reject" if index % 2 else "approve")

    real.work()

    notes = agent.get_state(THREAD).values["notes"]
    assert (len(runs), len(resumes), notes) == (24, 1, [True, False] * 6)
    assert {request.delivery.state for request in real.requests} == {"delivered"}


def test_a_wide_thread_waits_for_a_lull_or_for_its_last_decision(real, monkeypatch):
    monkeypatch.setattr("reviews.wakeups._MANY_PAUSES", 2)
    monkeypatch.setattr("reviews.wakeups._GATHERING_SECONDS", 3600)
    supervise(fanned_out(3, asks("Go?")), name="g").invoke(EMPTY, THREAD)

    states = [real.approve(request).delivery.state for request in real.pending()]

    assert states == ["waiting", "waiting", "delivered"]
    assert {request.delivery.state for request in real.requests} == {"delivered"}


def test_in_a_batch_only_the_answer_whose_node_raised_is_flagged(real):
    errors, paid = [ConnectionError("down")], []

    def ask(state):
        interrupt(state["item"])
        if state["item"] == 2 and errors:
            raise errors.pop()
        paid.append(state["item"])

    supervise(fanned_out(4, ask), name="g").invoke(EMPTY, THREAD | {"max_concurrency": 1})
    for request in real.pending():
        real.vote(request, decision="approve")

    real.work()

    (flagged,) = [each for each in real.requests if each.delivery.is_flagged]
    assert flagged.prompt == 2
    real.retry(flagged)
    assert sorted(paid) == [0, 1, 2, 3]
    assert {request.delivery.state for request in real.requests} == {"delivered"}
