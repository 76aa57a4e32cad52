"""In the functional API, the tasks after a question are its later steps."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from feedback.client.langgraph import supervise
from tests.agents.common import on_thread

THREAD = on_thread("t")


@pytest.fixture
def desk(fake):
    return fake


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("skips", [False, True])
def test_an_entrypoint_starts_no_later_task_until_it_has_read_its_answer(desk, skips, is_async):
    waived, ran = [], []

    @task
    def step(name):
        ran.append(name)

    @task
    async def astep(name):
        ran.append(name)

    def flow(given):
        step("before").result()
        step("pay" if waived or interrupt("Pay?") else "decline").result()

    async def aflow(given):
        await astep("before")
        await astep("pay" if waived or interrupt("Pay?") else "decline")

    agent = supervise(entrypoint(InMemorySaver())(aflow if is_async else flow), name="g")
    asyncio.run(agent.ainvoke({}, THREAD)) if is_async else agent.invoke({}, THREAD)
    waived.extend([True] * skips)

    request = desk.reject()

    assert request.delivery.is_flagged is skips
    assert ran == (["before"] if skips else ["before", "decline"])
    if skips:
        waived.clear()
        assert (desk.retry(request).delivery.state, ran) == ("delivered", ["before", "decline"])


def test_a_task_that_was_still_running_at_the_pause_is_no_later_task(desk):
    @task
    async def look_up():
        await asyncio.sleep(0.05)
        return "found"

    async def flow(given):
        lookup = look_up()
        await asyncio.sleep(0.01)
        return interrupt("Pay?"), await lookup

    agent = supervise(entrypoint(InMemorySaver())(flow), name="g")
    asyncio.run(agent.ainvoke({}, THREAD))

    assert desk.reject().delivery.state == "delivered"


def test_an_approval_goes_through_a_deploy_that_adds_a_task_before_the_question(desk):
    saver, ran = InMemorySaver(), []
    step = task(lambda name: ran.append(name))

    def deploy(*first):
        def flow(given):
            for name in first:
                step(name).result()
            step(interrupt("Pay?")).result()

        return supervise(entrypoint(saver)(flow), name="g")

    deploy().invoke({}, THREAD)
    deploy("log").reconcile("t")

    assert (desk.approve().delivery.state, ran) == ("delivered", ["log", True])
