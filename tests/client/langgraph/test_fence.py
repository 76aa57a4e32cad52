"""A resumer that has lost its lease cannot touch the thread."""

import asyncio
import time

import pytest
from langgraph.types import Command, interrupt

from feedback.client.errors import LeaseLost, Unavailable
from feedback.client.langgraph.driver import Driver
from feedback.client.resuming.leases import HeldLease
from feedback.client.wire.threads import Lease
from tests.agents.common import on_thread
from tests.agents.graphs import chain

THREAD = on_thread("t")
LEASE = Lease(token=1, seconds=0.03)


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize(("lost", "ran"), [("before the load", []), ("within a node", ["ask"])])
def test_nothing_is_written_or_run_once_the_lease_is_lost(mode, lost, ran):
    nodes, is_lost = [], [lost == "before the load"]

    def renew():
        if is_lost[0]:
            raise LeaseLost("gone")
        return LEASE

    def ask(state):
        answer = interrupt("Pay?")
        nodes.append("ask")
        is_lost[0] = True
        time.sleep(LEASE.seconds)
        return {"notes": [answer]}

    graph = chain(ask=ask, pay=lambda state: nodes.append("pay"))
    graph.invoke({"notes": []}, THREAD)
    before = graph.get_state(THREAD)
    fenced = Driver(graph).fenced(HeldLease(LEASE, renew)).graph
    resume = (Command(resume=True), THREAD)

    with pytest.raises(LeaseLost):  # noqa: PT012
        if mode == "sync":
            fenced.invoke(*resume, durability="sync")
        else:
            asyncio.run(fenced.ainvoke(*resume, durability="sync"))

    assert (nodes, graph.get_state(THREAD)) == (ran, before)


def test_a_fresh_lease_costs_no_round_trip_and_an_absent_desk_is_waited_for():
    replies = [Lease(token=1, seconds=600), Unavailable("down")]

    def renew():
        if isinstance(reply := replies.pop(), Exception):
            raise reply
        return reply

    lease = HeldLease(Lease(token=1, seconds=3), renew)

    for _ in range(3):
        lease.confirm()

    assert replies == []
