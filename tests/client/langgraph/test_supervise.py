"""The agent's own runs, and the options of `supervise`."""

import asyncio
import threading

import pytest
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt

from feedback.client import Invalid, Misconfigured, ThreadBusy
from feedback.client.langgraph import supervise
from feedback.client.testing import FakeDesk
from tests.agents.common import on_thread
from tests.agents.graphs import Notes, asks, chain, side_by_side

THREAD = on_thread("t")
EMPTY = {"notes": []}


def agent_with(**options):
    return supervise(chain(ask=asks("Pay?")), name="g", **options)


async def drain(chunks):
    return [chunk async for chunk in chunks]


WAYS_TO_RUN = {
    "invoke": lambda agent: agent.invoke(EMPTY, THREAD),
    "invoke v2": lambda agent: agent.invoke(EMPTY, THREAD, version="v2"),
    "stream": lambda agent: list(agent.stream(EMPTY, THREAD, subgraphs=True)),
    "batch": lambda agent: agent.batch([EMPTY], [THREAD]),
    "with_config": lambda agent: agent.with_config(THREAD).invoke(EMPTY),
    "pipe": lambda agent: (agent | str).invoke(EMPTY, THREAD),
    "durability exit": lambda agent: agent.invoke(EMPTY, THREAD, durability="exit"),
    "ainvoke": lambda agent: asyncio.run(agent.ainvoke(EMPTY, THREAD)),
    "astream": lambda agent: asyncio.run(drain(agent.astream(EMPTY, THREAD))),
    "astream_events": lambda agent: asyncio.run(drain(agent.astream_events(EMPTY, THREAD))),
}


@pytest.mark.parametrize("way", WAYS_TO_RUN)
def test_every_way_to_run_files_the_pause(desk, way):
    agent = agent_with()

    WAYS_TO_RUN[way](agent)

    (request,) = agent.pending(THREAD)
    context = request.execution_context
    assert (context.graph_id, context.thread_id, context.node_id) == ("g", "t", "ask")
    assert context.interrupt_id == agent.get_state(THREAD).interrupts[0].id
    assert desk.approve().delivery.run == "finished"


def test_it_is_still_the_graph_and_leaves_the_original_alone(desk):
    graph = chain(ask=asks("Pay?"))
    agent = supervise(graph, name="g")

    graph.invoke(EMPTY, THREAD)

    assert isinstance(agent, CompiledStateGraph)
    assert agent.get_graph().draw_mermaid() == graph.get_graph().draw_mermaid()
    assert desk.requests == []


def test_a_stream_that_is_left_at_the_interrupt_still_reports(desk):
    for chunk in agent_with().stream(EMPTY, THREAD):
        if "__interrupt__" in chunk:
            break

    assert desk.approve().delivery.state == "delivered"


def test_an_async_stream_that_is_closed_at_the_interrupt_still_reports(desk):
    async def main():
        chunks = agent_with().astream(EMPTY, THREAD)
        while "__interrupt__" not in await anext(chunks):
            pass
        await chunks.aclose()

    asyncio.run(main())

    assert desk.approve().delivery.state == "delivered"


def test_a_cancelled_run_reports_and_lets_the_thread_go(desk):
    async def main():
        started = asyncio.Event()

        async def slow(state):
            await asyncio.sleep(0.05)
            started.set()
            await asyncio.sleep(600)

        agent = supervise(side_by_side(ask=asks("Pay?"), slow=slow), name="g", lease_timeout=0)
        run = asyncio.create_task(agent.ainvoke(EMPTY, THREAD))
        await started.wait()
        for _ in range(3):
            run.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await run
        assert len(await agent.apending(THREAD)) == 1
        return await agent.areconcile("t")

    assert asyncio.run(main()) == desk.pending()


def test_more_async_runs_at_once_than_the_loop_has_threads(desk):
    async def main():
        agent = agent_with()
        await asyncio.gather(*(agent.ainvoke(EMPTY, on_thread(n)) for n in range(40)))

    asyncio.run(main())

    assert {r.execution_context.thread_id for r in desk.pending()} == set(map(str, range(40)))


def test_a_run_that_raises_lets_the_thread_go(desk):
    agent = supervise(chain(divide=lambda state: 1 / 0), name="g", lease_timeout=0)

    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            agent.invoke(EMPTY, THREAD)


def test_a_second_run_of_a_thread_waits_and_then_gives_up(desk):
    running, may_end = threading.Event(), threading.Event()
    graph = chain(slow=lambda state: (running.set(), may_end.wait(30), None)[2])
    first = threading.Thread(target=supervise(graph, name="g").invoke, args=(EMPTY, THREAD))
    first.start()
    running.wait(30)

    with pytest.raises(ThreadBusy, match="'t'"):
        supervise(graph, name="g", lease_timeout=0.05).invoke(EMPTY, THREAD)
    threading.Timer(0.05, may_end.set).start()
    assert supervise(graph, name="g").invoke(EMPTY, THREAD) == EMPTY
    first.join()


def test_running_a_paused_thread_with_no_input_files_nothing_new(desk):
    agent = agent_with()
    agent.invoke(EMPTY, THREAD)

    agent.invoke(None, THREAD)

    assert [request.state for request in desk.requests] == ["pending"]


def test_the_callers_own_resume_is_recorded_as_answered_outside(desk):
    agent = supervise(side_by_side(a=asks("a"), b=asks("b")), name="g")
    agent.invoke(EMPTY, THREAD)
    first, second = desk.pending()

    agent.invoke(Command(resume={first.execution_context.interrupt_id: True}), THREAD)

    assert (desk.get(first).state, desk.get(first).reason) == ("cancelled", "answered_outside")
    assert desk.pending() == [second]


def test_a_decision_is_not_shown_as_delivered_where_the_callers_own_answer_was_kept(real):
    def ask(state):
        interrupt("Pay?")
        raise ConnectionError("down")

    agent = supervise(chain(ask=ask), name="g")
    agent.invoke(EMPTY, THREAD)
    request = real.vote(decision="reject")

    with pytest.raises(ConnectionError):
        agent.invoke(Command(resume=True), THREAD)
    real.work()

    assert real.get(request).delivery.state == "stale"


def test_reconcile_files_a_pause_from_before_supervision_once(desk):
    graph = chain(ask=asks("Pay?"))
    graph.invoke(EMPTY, THREAD)
    agent = supervise(graph, name="g")

    assert agent.reconcile("t") == agent.reconcile("t") == desk.requests
    assert desk.approve().delivery.run == "finished"


def test_describe_sets_any_field_of_the_request(desk):
    def describe(pause, state):
        return {
            "title": f"{pause.value} {state['item']}",
            "queue": "money",
            "links": ["https://shop.example/7"],
            "options": ["card", "credit"],
            "metadata": {"order": state["item"]},
            "execution_context": {"tenant_id": "acme", "thread_id": "not its to say"},
        }

    agent = agent_with(describe=describe)
    agent.invoke({"item": 7}, THREAD)

    request = desk.respond(value="credit")

    assert (request.title, request.queue, request.metadata) == ("Pay? 7", "money", {"order": 7})
    assert request.links[0].url == "https://shop.example/7"
    context = request.execution_context
    assert (context.tenant_id, context.thread_id) == ("acme", "t")
    assert agent.get_state(THREAD).values["notes"] == ["credit"]


@pytest.mark.parametrize(
    ("describe", "error", "cause"),
    [
        (lambda pause, state: state["tier"], Misconfigured, "`describe` raised KeyError: 'tier'"),
        (lambda pause, state: {"titel": "x"}, Invalid, "titel: is not a known field"),
    ],
)
def test_a_faulty_describe_is_raised_and_the_pause_is_not_lost(desk, describe, error, cause):
    graph = chain(ask=asks("Pay?"))

    with pytest.raises(error, match=cause):
        supervise(graph, name="g", describe=describe).invoke(EMPTY, THREAD)

    assert len(supervise(graph, name="g", lease_timeout=0).reconcile("t")) == 1


def test_the_result_is_stored_for_a_finished_run_only(desk):
    graph = chain(one=asks("One?"), two=asks("Two?"))
    result = lambda state: {"said": set(state["notes"]), "password": "hunter2"}  # noqa: E731
    supervise(graph, name="g", result=result).invoke(EMPTY, THREAD)

    assert desk.approve().delivery.result is None
    assert desk.approve().delivery.result == {"said": [True], "password": "[masked]"}


def test_a_faulty_result_is_shown_beside_a_delivery_that_worked(desk):
    agent_with(result=lambda state: state["total"]).invoke(EMPTY, THREAD)

    delivery = desk.approve().delivery

    assert (delivery.state, delivery.run) == ("delivered", "finished")
    assert "`result` raised KeyError: 'total'" in delivery.cause


@pytest.mark.parametrize(
    ("value", "title"),
    [
        ({"question": "Ship\nit?", "n": 1}, "Ship it?"),
        ("word " * 100, "word " * 31 + "word…"),
        ("nul\0", "nul\\0"),
        ("x" * 500, "g has a question"),
        (None, "g has a question"),
    ],
)
def test_any_prompt_gets_a_title(desk, value, title):
    supervise(chain(ask=asks(value)), name="g").invoke(EMPTY, THREAD)

    assert [(request.title, request.prompt) for request in desk.pending()] == [(title, value)]


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: supervise(chain(False, ask=asks("?")), name="g"), r"compile\(checkpointer="),
        (lambda: supervise(StateGraph(Notes), name="g"), "takes a compiled graph"),
        (lambda: agent_with().invoke(EMPTY), '"thread_id": "order-1042"'),
        (lambda: agent_with().invoke(EMPTY, THREAD), "feedback-desk createkey"),
        (lambda: agent_with(carry="tenant"), "takes a list"),
        (lambda: agent_with(on_new_input="ignore"), "must be one of"),
    ],
)
def test_a_mistake_in_the_set_up_says_what_to_do(mistake, advice):
    with pytest.raises(Misconfigured, match=advice):
        mistake()


def test_a_manager_is_used_in_place_of_the_environment():
    desk = FakeDesk()
    supervise(chain(ask=asks("?")), name="g", manager=desk).invoke(EMPTY, THREAD)

    assert desk.approve().delivery.state == "delivered"
