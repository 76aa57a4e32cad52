"""Pauses that release 0.1 made, and desks and runners of that release beside this one."""

from dataclasses import dataclass

import pytest
from langgraph.types import Command, interrupt

from feedback.client import Invalid, Misconfigured, Unavailable
from feedback.client.langgraph import supervise
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import GraphOptions
from feedback.client.langgraph.thread_state import inspect_thread
from feedback.client.resuming.leases import LeasedThread
from feedback.client.resuming.targets import claim_for
from feedback.client.threads import HttpThreads
from feedback.client.wire.threads import ClaimRequest
from reviews.models import Delivery
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain

THREAD = on_thread("t")
CARRIED = {"configurable": {"region": "eu"}, "context": {"tenant": "acme"}}


@dataclass
class Shop:
    tenant: str
    db: object = None


def pause_as_0_1_did(desk, graph):
    """With no notes in the checkpointer, and with what `carry` named in the desk."""
    visit = LeasedThread(desk.threads, "g", "t", CARRIED)
    visit.lease(0, protocol=1)
    graph.invoke({"notes": []}, THREAD | {"metadata": {"desk_version": ""}})
    visit.report(lambda: inspect_thread(Driver(graph), GraphOptions(name="g"), "t"))


@pytest.mark.parametrize("context", [None, lambda carried: Shop(carried["tenant"], print)])
def test_a_pause_of_0_1_resumes_with_what_it_carried_and_so_does_the_next(desk, deploy, context):
    seen = []

    def ask(state, config, runtime):
        interrupt("Pay?")
        seen.append((config["configurable"]["region"], runtime.context))

    graph = chain(one=ask, two=ask, context_schema=Shop)
    pause_as_0_1_did(desk, graph)
    deploy(desk, graph, context=context)

    assert [desk.reject().delivery.state for _ in range(2)] == ["delivered"] * 2
    assert seen == [("eu", Shop("acme", context and print))] * 2


def test_a_run_that_failed_under_0_1_is_finished_by_a_retry(real, deploy):
    errors, paid = [ConnectionError()], []

    def pay(state):
        if errors:
            raise errors.pop()
        paid.append(state["notes"])

    graph = chain(ask=asks("Pay?"), pay=pay)
    pause_as_0_1_did(real, graph)
    request = real.vote(decision="approve")
    delivery = Delivery.objects.filter(request=request.id)
    marks = {"metadata": {"desk_delivery": str(delivery.get().id)}}
    with pytest.raises(ConnectionError):
        graph.invoke(Command(resume=True), THREAD | marks)
    delivery.update(attempted=True)
    deploy(real, graph)

    real.work()

    assert (real.get(request).delivery.state, paid) == ("delivered", [[True]])


def test_a_runner_of_0_1_is_given_no_pause_that_this_release_made(real):
    supervise(chain(ask=asks("Pay?")), name="g").invoke({"notes": []}, THREAD)
    real.vote(decision="approve")

    with pytest.raises(Unavailable, match=r"(?i)upgrade"):
        real.threads.claim(ClaimRequest(graph="g", resumer="old"))

    assert real.threads.claim(claim_for(GraphOptions(name="g"), resumer="new")).delivery


class DeskOf01:
    def send(self, call):
        raise Invalid.field("protocol", "is not a known field")


def test_a_desk_of_0_1_is_named_as_the_cause():
    threads = HttpThreads(DeskOf01())

    with pytest.raises(Misconfigured, match="Upgrade the desk first"):
        LeasedThread(threads, "g", "t").lease(0)
    with pytest.raises(Misconfigured, match="Upgrade the desk first"):
        threads.claim(claim_for(GraphOptions(name="g"), resumer="new"))
