"""When an answer cannot safely be delivered, the delivery says why."""

import asyncio
import sys
from datetime import timedelta

import pytest
from django.utils import timezone
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, field_validator

from feedback.client import Conflict
from feedback.client.langgraph import DeskWarning, supervise
from reviews.models import Delivery, Thread
from tests.agents.common import on_thread
from tests.agents.graphs import Notes, asks, chain, side_by_side

THREAD = on_thread("t")


def paused(graph, **options):
    agent = supervise(graph, name="g", **options)
    agent.invoke({"notes": []}, THREAD)
    return agent


def notes(graph):
    return graph.get_state(THREAD).values["notes"]


def two_in_a_node(state):
    return {"notes": [interrupt("Sure?"), interrupt("Sure?")]}


def as_if_its_resumer_died(request, *, attempted):
    Delivery.objects.filter(request=request.id).update(attempted=attempted)


def deliver_once_more(real, request, *, attempted):
    """Hand a resumer an answer that it has delivered, as after a crash or a restored backup."""
    row = Delivery.objects.filter(request=request.id)
    row.update(state="waiting", attempted=attempted)
    real.work()
    return real.get(request).delivery


@pytest.mark.parametrize("attempted", [True, False])
@pytest.mark.parametrize(
    "nodes",
    [{"ask": two_in_a_node}, {"one": asks("Sure?"), "two": asks("Sure?")}],
    ids=["one node", "two nodes"],
)
def test_an_answer_delivered_twice_leaves_the_second_question_pending(real, nodes, attempted):
    agent = paused(chain(**nodes))
    first = real.approve()
    (second,) = real.pending()

    assert deliver_once_more(real, first, attempted=attempted).state == "delivered"

    assert real.pending() == [second]
    real.reject()
    assert notes(agent) == [True, False]


def test_without_the_desk_a_second_delivery_would_answer_the_second_question():
    """The fact about LangGraph that the check before each resume is for."""
    graph = chain(ask=two_in_a_node)
    first = graph.invoke({"notes": []}, THREAD)["__interrupt__"][0].id

    for _ in range(2):
        graph.invoke(Command(resume={first: True}), THREAD)

    assert notes(graph) == [True, True]


def test_a_retry_after_the_node_raised_does_not_answer_its_next_question(desk, start):
    errors = [ConnectionError("down")]

    def ask(state):
        first = interrupt("Sure?")
        if errors:
            raise errors.pop()
        return {"notes": [first, interrupt("Sure?")]}

    agent = supervise(chain(ask=ask), name="g")
    start(agent)
    failed = desk.approve()
    assert (failed.delivery.state, failed.delivery.cause) == ("failed", "ConnectionError: down")
    assert desk.pending() == []

    assert desk.retry(failed).delivery.run == "paused"

    desk.reject()
    assert notes(agent) == [True, False]


@pytest.mark.parametrize("nested", [False, True], ids=["in the graph", "in a subgraph"])
def test_an_answer_that_the_graph_kept_from_elsewhere_does_not_push_ours_to_the_next(desk, nested):
    errors, answers = [ConnectionError("down")], []

    def ask(state):
        first = interrupt("Sure?")
        if errors:
            raise errors.pop()
        answers.append((first, interrupt("Sure?")))

    graph = chain(outer=chain(False, ask=ask)) if nested else chain(ask=ask)
    paused(graph)
    with pytest.raises(ConnectionError):
        graph.invoke(Command(resume="from elsewhere"), THREAD)

    assert (desk.approve().delivery.state, answers) == ("needs_operator", [])


def test_a_later_node_that_raises_fails_the_delivery_and_a_retry_goes_on_from_there(desk):
    errors, asked = [ConnectionError("down")], []

    def ask(state):
        asked.append(interrupt("Pay?"))

    def pay(state):
        if errors:
            raise errors.pop()

    paused(chain(ask=ask, pay=pay))
    failed = desk.approve()

    assert (failed.delivery.state, failed.delivery.run) == ("failed", "error")
    assert (desk.retry(failed).delivery.run, asked) == ("finished", [True])


@pytest.mark.parametrize("others", [[], ["other"]], ids=["alone", "beside another pause"])
def test_a_router_that_raises_is_flagged_and_never_skipped(desk, others):
    def route(state):
        raise KeyError("tier")

    builder = StateGraph(Notes).add_node("ask", asks("Pay?")).add_edge(START, "ask")
    for name in others:
        builder.add_node(name, asks("Other?")).add_edge(START, name)
    paused(builder.add_conditional_edges("ask", route, [END]).compile(InMemorySaver()))

    request = desk.approve(desk.pending()[0])
    retried = desk.retry(request)

    assert (request.delivery.state, request.delivery.cause) == ("failed", "KeyError: 'tier'")
    assert retried.delivery.state == "needs_operator"
    assert "tier" in retried.delivery.cause


@pytest.mark.parametrize("attempted", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        lambda saver, name: chain(saver, **{name: asks("Pay?")}),
        lambda saver, name: side_by_side(saver, **{name: asks("Pay?"), "zz": asks("Other?")}),
        lambda saver, name: chain(saver, outer=chain(False, **{name: asks("Pay?")})),
    ],
    ids=["alone", "beside another", "in a subgraph"],
)
def test_a_renamed_node_is_flagged_and_withdraws_nothing(real, deploy, build, attempted):
    saver = InMemorySaver()
    agent = paused(build(saver, "ask"))
    request, *others = real.pending()
    real.vote(request, decision="approve")
    as_if_its_resumer_died(request, attempted=attempted)
    deploy(real, build(saver, "renamed"))

    real.work()

    delivery = real.get(request).delivery
    assert (delivery.state, real.pending()) == ("needs_operator", others)
    assert "a node that this version of the graph does not have" in delivery.cause
    deploy(real, agent.unsupervised())
    assert real.retry(request).delivery.state == "delivered"
    assert notes(agent) == [True]


def test_a_resumer_with_another_checkpointer_fails_and_starts_nothing(desk, deploy):
    ran = []
    paused(chain(ask=asks("Pay?")))
    deploy(desk, chain(ask=ran.append))

    delivery = desk.approve().delivery

    assert (delivery.state, ran) == ("failed", [])
    assert "the same lasting checkpointer" in delivery.cause


@pytest.mark.parametrize(
    ("made_by", "options", "state"),
    [
        ("1", {"version": "2"}, "needs_operator"),
        ("1", {}, "needs_operator"),
        (None, {"version": "2"}, "needs_operator"),
        ("1", {"version": "2", "accepts_versions": ["1"]}, "delivered"),
        (None, {"version": "2", "accepts_versions": [None]}, "delivered"),
    ],
)
def test_a_pause_of_another_version_is_held_unless_listed(desk, deploy, made_by, options, state):
    graph = chain(ask=asks("Pay?"))
    paused(graph, version=made_by)
    deploy(desk, graph, **options)

    assert desk.approve().delivery.state == state
    assert notes(graph) == ([True] if state == "delivered" else [])


def test_a_question_that_changed_under_the_same_id_is_filed_and_not_answered(desk):
    amounts = iter([100, 300, 300])
    graph = chain(ask=lambda state: {"notes": [interrupt({"pay": next(amounts)})]})
    paused(graph)
    graph.invoke(None, THREAD)

    first = desk.approve()

    assert (first.delivery.state, notes(graph)) == ("changed", [])
    assert [request.prompt for request in desk.pending()] == [{"pay": 300}]


def test_an_answer_for_a_thread_that_moved_on_is_stale(desk):
    graph = chain(ask=asks("Pay?"))
    paused(graph)
    (request,) = desk.pending()
    graph.invoke({"notes": []}, THREAD)

    assert desk.approve(request).delivery.state == "stale"
    assert (notes(graph), len(desk.pending())) == ([], 1)


def test_a_thread_that_another_drove_after_our_attempt_needs_an_operator(real):
    graph = chain(ask=asks("Pay?"))
    paused(graph)
    request = real.vote(decision="approve")
    as_if_its_resumer_died(request, attempted=True)
    graph.invoke(Command(resume=False), THREAD)

    real.work()

    assert real.get(request).delivery.state == "needs_operator"


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_our_mark_in_the_history_shows_that_an_earlier_try_delivered(real, mode):
    agent = supervise(chain(ask=asks("Pay?")), name="g")
    if mode == "sync":
        agent.invoke({"notes": []}, THREAD)
    else:
        asyncio.run(agent.ainvoke({"notes": []}, THREAD))
    request = real.approve()
    agent.unsupervised().invoke({"notes": []}, THREAD)

    assert deliver_once_more(real, request, attempted=True).state == "delivered"
    assert (notes(agent), len(real.pending())) == ([True], 1)


@pytest.mark.parametrize("stop", [{"interrupt_before": ["pay"]}, {"interrupt_after": ["ask"]}])
def test_a_static_breakpoint_is_never_crossed(real, stop):
    paid = []
    with pytest.warns(DeskWarning, match="static breakpoint"):
        paused(chain(ask=asks("Pay?"), pay=paid.append, compile_options=stop))
    request = real.approve()

    again = deliver_once_more(real, request, attempted=True)

    assert (request.delivery.run, again.run, paid) == ("paused", "paused", [])


def test_a_flagged_delivery_holds_back_the_threads_later_ones(real):
    errors = [ValueError("once")]

    def shaky(state):
        answer = interrupt("a")
        if errors:
            raise errors.pop()
        return {"notes": [answer]}

    agent = paused(side_by_side(a=shaky, b=asks("b")))
    first, second = real.pending()

    real.approve(first)
    assert real.reject(second).delivery.state == "waiting"
    real.retry(first)

    assert (real.get(second).delivery.state, notes(agent)) == ("delivered", [True, False])


def test_an_error_before_the_run_is_tried_again_without_a_person(real):
    errors = [ConnectionError("no database")]

    def context(carried):
        if errors:
            raise errors.pop()

    agent = paused(chain(ask=asks("Pay?")), context=context)

    request = real.approve()

    assert (request.delivery.state, notes(agent)) == ("waiting", [])
    assert request.delivery.cause == "ConnectionError: no database"
    Delivery.objects.filter(request=request.id).update(retry_at=timezone.now() - timedelta(1))
    real.work()
    assert (real.get(request).delivery.cause, notes(agent)) == (None, [True])


def test_an_answer_that_only_the_graph_can_refuse_may_be_asked_again(real):
    class Even(BaseModel):
        number: int

        @field_validator("number")
        def _even(cls, number):  # noqa: N805
            assert number % 2 == 0, "must be even"
            return number

    def ask(state):
        return {"notes": [interrupt("Which?", response_schema=Even).number]}

    agent = paused(chain(ask=ask))
    refused = real.respond(value={"number": 3})
    assert "must be even" in refused.delivery.cause

    real.as_reviewer(f"/requests/{refused.id}/ask-again")
    real.respond(value={"number": 4})

    assert notes(agent) == [4]


def test_a_question_whose_answer_the_graph_has_kept_cannot_be_asked_again(real):
    def ask(state):
        interrupt("Pay?")
        raise ConnectionError("down")

    paused(chain(ask=ask))
    request = real.approve()

    with pytest.raises(Conflict):
        real.as_reviewer(f"/requests/{request.id}/ask-again")


def test_a_next_question_that_cannot_be_filed_is_flagged(real):
    priorities = {"One?": "low", "Two?": "asap"}
    describe = lambda pause, state: {"priority": priorities[pause.value]}  # noqa: E731
    paused(chain(one=asks("One?"), two=asks("Two?")), describe=describe)

    request = real.approve()

    assert request.delivery.state == "needs_operator"
    assert "priority: must be one of" in request.delivery.cause
    priorities["Two?"] = "urgent"
    assert real.retry(request).delivery.next_requests == [real.pending()[0].id]


def test_a_result_that_is_too_large_does_not_cost_the_next_try_its_outcome(real):
    paused(chain(ask=asks("Pay?")), result=lambda state: "x" * 2_000_000)

    delivery = real.approve().delivery

    assert (delivery.state, delivery.run, delivery.result) == ("delivered", "finished", None)
    assert "too large" in delivery.cause


def test_a_resumer_that_cannot_read_a_thread_withdraws_nothing_when_it_inspects(real, deploy):
    saver = InMemorySaver()
    paused(chain(saver, ask=asks("Pay?")))
    thread = Thread.objects.filter(project=real.project.id)

    for other_code in (chain(saver, renamed=asks("Pay?")), chain(ask=asks("Pay?"))):
        thread.update(inspect_at=timezone.now() - timedelta(1), problem=None)
        deploy(real, other_code)
        real.work()

        assert len(real.pending()) == 1
        assert thread.get().problem


def test_a_node_that_exits_fails_its_delivery_and_is_not_run_again(desk, start):
    runs = []

    def leave(state):
        runs.append(1)
        sys.exit(3)

    start(supervise(chain(ask=asks("Pay?"), leave=leave), name="g"))

    delivery = desk.approve().delivery

    assert (delivery.state, delivery.cause, runs) == ("failed", "SystemExit: 3", [1])
