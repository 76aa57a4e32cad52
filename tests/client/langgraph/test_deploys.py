"""With no `version`, a deploy cannot override a reviewer, and a harmless one holds nothing."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from feedback.client.langgraph import ask_approval, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain, side_by_side

THREAD = on_thread("t")
ORDER = {"item": 300}


class Shop:
    def __init__(self):
        self.saver, self.paid = InMemorySaver(), []

    def graph(self, *, ask_above, then=lambda state: None):
        paid = self.paid

        def pay(state):
            if state["item"] <= ask_above:
                paid.append(state["item"])
            elif approval := ask_approval("pay", {"total": state["item"]}):
                paid.append(approval.args["total"])

        return chain(self.saver, pay=pay, then=then)


@pytest.fixture
def shop(desk):
    shop = Shop()
    supervise(shop.graph(ask_above=200), name="g").invoke(ORDER, THREAD)
    return shop


@pytest.mark.parametrize(
    "decide",
    [lambda d: d.reject(), lambda d: d.expire(), lambda d: d.edit(args={"total": 3})],
    ids=["rejection", "expiry", "edit"],
)
def test_anything_but_a_plain_approval_is_held_and_names_the_change(desk, deploy, shop, decide):
    deploy(desk, shop.graph(ask_above=400))

    request = decide(desk)

    assert (request.delivery.state, shop.paid) == ("needs_operator", [])
    assert "`ask_above`" in request.delivery.cause
    assert (desk.retry(request).delivery.state, shop.paid) == ("needs_operator", [])


def test_a_plain_approval_goes_through(desk, deploy, shop):
    deploy(desk, shop.graph(ask_above=250))

    assert (desk.approve().delivery.state, shop.paid) == ("delivered", [300])


def test_a_change_to_another_node_holds_nothing(desk, deploy, shop):
    deploy(desk, shop.graph(ask_above=200, then=lambda state: {"notes": ["new"]}))

    assert desk.reject().delivery.state == "delivered"


def test_delivering_anyway_accepts_only_the_code_that_was_shown(real, deploy):
    shop = Shop()
    supervise(shop.graph(ask_above=200), name="g").invoke(ORDER, THREAD)
    deploy(real, shop.graph(ask_above=250))
    request = real.edit(args={"total": 3})

    deploy(real, shop.graph(ask_above=400))
    assert (real.deliver_anyway(request).delivery.state, shop.paid) == ("needs_operator", [])
    deploy(real, shop.graph(ask_above=250))
    real.retry(request)

    assert (real.deliver_anyway(request).delivery.state, shop.paid) == ("delivered", [3])


def test_going_back_to_the_old_code_delivers_it(desk, deploy, shop):
    deploy(desk, shop.graph(ask_above=400))
    request = desk.reject()
    deploy(desk, shop.graph(ask_above=200))

    assert (desk.retry(request).delivery.state, shop.paid) == ("delivered", [])


def test_an_explicit_version_decides(desk, deploy):
    shop = Shop()
    supervise(shop.graph(ask_above=200), name="g", version="1").invoke(ORDER, THREAD)
    deploy(desk, shop.graph(ask_above=250), version="1")

    assert desk.reject().delivery.state == "delivered"


def test_an_approval_is_held_if_its_node_would_also_run_past_a_rejection(desk, deploy):
    saver, paid = InMemorySaver(), []

    def graph(ask_above):
        def pay(state):
            paid.extend(n for n in (300, 900) if n <= ask_above or interrupt(n))

        return chain(saver, pay=pay)

    supervise(graph(200), name="g").invoke(ORDER, THREAD)
    desk.reject()
    deploy(desk, graph(400))

    assert (desk.approve().delivery.state, paid) == ("needs_operator", [])


def test_an_approval_is_held_if_its_entrypoint_would_run_past_an_open_question(desk, deploy):
    saver, paid = InMemorySaver(), []

    def graph(ask_above):
        @task
        def review(total):
            return interrupt(total)

        @entrypoint(checkpointer=saver)
        def workflow(totals):
            reviews = {total: review(total) for total in totals if total > ask_above}
            paid.extend(total for total in totals if total not in reviews)
            paid.extend(total for total, approved in reviews.items() if approved.result())

        return workflow

    supervise(graph(200), name="g").invoke([900, 300], THREAD)
    deploy(desk, graph(400))

    assert (desk.approve().delivery.state, paid) == ("needs_operator", [])


def test_an_approval_does_not_run_a_sibling_that_no_longer_asks(desk, deploy):
    saver, paid = InMemorySaver(), []
    supervise(side_by_side(saver, a=asks("a"), b=asks("b")), name="g").invoke(ORDER, THREAD)
    first, second = desk.pending()
    deploy(desk, side_by_side(saver, a=asks("a"), b=paid.append))

    assert (desk.approve(first).delivery.state, paid) == ("delivered", [])
    assert desk.pending() == [second]


def test_an_approval_does_not_finish_the_step_past_a_sibling_that_was_removed(desk, deploy):
    saver = InMemorySaver()
    supervise(side_by_side(saver, a=asks("a"), b=asks("b")), name="g").invoke(ORDER, THREAD)
    first, second = desk.pending()
    deploy(desk, side_by_side(saver, a=asks("a")))

    assert (desk.approve(first).delivery.state, desk.pending()) == ("needs_operator", [second])


def test_a_question_that_a_deploy_puts_off_is_filed_again_when_it_comes_back(desk, deploy):
    saver, inner = InMemorySaver(), chain(False, ask=asks("Pay?"))
    graph = chain(saver, outer=lambda state: inner.invoke(state))
    supervise(graph, name="g").invoke(ORDER, THREAD)
    deploy(desk, chain(saver, outer=lambda state: interrupt("First?") and inner.invoke(state)))

    passed_by = desk.approve().delivery

    assert (passed_by.state, passed_by.is_flagged) == ("changed", True)
    assert [desk.approve().prompt for _ in range(2)] == ["First?", "Pay?"]
    assert graph.get_state(THREAD).values["notes"] == [True]
