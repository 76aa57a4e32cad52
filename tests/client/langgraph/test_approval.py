import threading
from datetime import date
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from feedback.client import Invalid
from feedback.client.langgraph import ask_approval, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import chain


def approving(args, **options):
    """An agent that asks about whatever `args()` returns, and the approvals that it got."""
    approvals = []

    def ask(state):
        approvals.append(ask_approval("refund", args(), **options))

    agent = supervise(chain(ask=ask), name="g")
    agent.invoke({"notes": []}, on_thread("t"))
    return agent, approvals


def test_the_prompt_is_a_stored_format(desk):
    options = {"title": "Refund", "description": "Why", "queue": "money", "priority": "high"}
    approving(lambda: {"amount": Decimal("9.50")}, requested_by="ann", **options)

    (request,) = desk.pending()

    assert request.prompt == {
        "type": "desk_approval",
        "version": 1,
        "action": "refund",
        "args": {"amount": "9.50"},
        "types": {"amount": "decimal"},
        "requested_by": "ann",
        **options,
    }
    assert (request.title, request.queue, request.priority) == ("Refund", "money", "high")
    assert request.requested_by == "ann"


def test_an_approval_is_true_and_has_a_key_for_the_effect(desk):
    _, approvals = approving(lambda: {"amount": 80})

    request = desk.approve(comment="Fine")

    (approval,) = approvals
    assert (bool(approval), approval.args, approval.comment) == (True, {"amount": 80}, "Fine")
    assert approval.idempotency_key == str(request.id)


@pytest.mark.parametrize("refusal", ["reject", "expire"])
def test_a_refusal_is_false(desk, refusal):
    _, approvals = approving(lambda: {"amount": 80})

    getattr(desk, refusal)()

    assert [bool(approval) for approval in approvals] == [False]


def test_an_edit_keeps_the_python_types(desk):
    args = {"amount": Decimal("9.50"), "on": date(2030, 1, 2), "fee": 1.5, "tags": {"a"}}
    _, approvals = approving(lambda: args)

    with pytest.raises(Invalid, match=r"value\.amount: must stay a decimal"):
        desk.edit(args={"amount": "nine"})
    desk.edit(args={"amount": "4.25", "fee": 2})

    assert repr(approvals[0].args) == repr(args | {"amount": Decimal("4.25"), "fee": 2.0})


def test_an_edit_keeps_the_types_at_any_depth(desk):
    line = {"price": Decimal("4.20"), "count": 1, "serial": 2**63 - 1}
    _, approvals = approving(lambda: {"lines": (line,), "by_year": {2030: date(2030, 1, 2)}})

    desk.edit(args={"lines": [line | {"price": "4.20", "count": 3}]})

    expected = {"lines": (line | {"count": 3},), "by_year": {2030: date(2030, 1, 2)}}
    assert repr(approvals[0].args) == repr(expected)


def test_an_edit_that_a_nested_type_cannot_hold_is_asked_about_again(desk):
    _, approvals = approving(lambda: {"line": {"price": Decimal("4.20")}}, description="Why")

    for _ in range(2):
        desk.edit(args={"line": {"price": "4,10"}})
        (again,) = desk.pending()
        assert "line.price is not a valid Decimal" in again.prompt["description"]
        assert again.prompt["description"].endswith("\n\nWhy")
    assert approvals == []
    last = desk.edit(args={"line": {"price": "4.10"}})

    assert [each.args for each in approvals] == [{"line": {"price": Decimal("4.10")}}]
    assert approvals[0].idempotency_key == str(last.id)


def test_an_edit_gets_the_real_credential_behind_a_mask(desk):
    _, approvals = approving(lambda: {"amount": 80, "auth": {"api_key": "hunter2-hunter2"}})
    assert "hunter2" not in desk.pending()[0].model_dump_json()

    request = desk.edit(args={"amount": 5})

    assert approvals[0].args == {"amount": 5, "auth": {"api_key": "hunter2-hunter2"}}
    assert "hunter2" not in request.model_dump_json()


def test_an_amount_recomputed_on_resume_is_asked_again_and_not_paid(desk):
    amounts = iter([100, 300, 300])
    _, approvals = approving(lambda: {"amount": next(amounts)})

    first = desk.approve()

    assert approvals == []
    (second,) = desk.pending()
    assert (second.prompt["args"], first.delivery.next_requests) == ({"amount": 300}, [second.id])
    desk.reject()
    assert [(bool(a), a.args) for a in approvals] == [(False, {"amount": 300})]


@pytest.mark.parametrize("stray", [True, "yes", {"approved": True}], ids=repr)
def test_no_stray_resume_value_passes_for_an_approval(desk, stray):
    agent, approvals = approving(lambda: {"amount": 80})

    agent.invoke(Command(resume=stray), on_thread("t"))

    assert approvals == []
    assert [request.state for request in desk.requests] == ["cancelled", "pending"]


def test_a_bad_option_is_refused_where_it_is_written(desk):
    with pytest.raises(Invalid, match="priority: must be one of"):
        approving(dict, priority="asap")

    assert desk.requests == []


def tool_node_agent(tools, **options):
    graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools, **options))
    agent = supervise(graph.add_edge(START, "tools").compile(InMemorySaver()), name="g")
    calls = [{"name": each.name, "args": {}, "id": each.name} for each in tools]
    agent.invoke({"messages": [AIMessage("", tool_calls=calls)]}, on_thread("t"))
    return agent


def test_parallel_tools_whose_timing_flips_never_get_each_others_answer(desk):
    first, first_has_asked = ["refund"], threading.Event()

    def ask_in_turn(name):
        if name != first[0]:
            assert first_has_asked.wait(30)
        try:
            approval = ask_approval(name, {"tool": name})
        finally:
            first_has_asked.set()
        return f"{approval.approved} {approval.comment}"

    refund = tool("refund", description="Refund")(lambda: ask_in_turn("refund"))
    email = tool("email", description="Email")(lambda: ask_in_turn("email"))
    agent = tool_node_agent([refund, email])

    while pending := desk.pending():
        first[0] = "email" if first[0] == "refund" else "refund"
        first_has_asked.clear()
        action = pending[0].prompt["action"]
        (desk.approve if action == "refund" else desk.reject)(comment=f"for {action}")

    replies = agent.get_state(on_thread("t")).values["messages"][1:]
    assert {reply.name: reply.text for reply in replies} == {
        "refund": "True for refund",
        "email": "False for email",
    }
    assert len(desk.requests) == 2


def test_an_approved_tool_whose_error_the_graph_swallows_is_reported(desk):
    @tool
    def refund():
        """Refund."""
        if ask_approval("refund"):
            raise ConnectionError("the bank is down")

    tool_node_agent([refund], handle_tool_errors=True)

    delivery = desk.approve().delivery

    assert (delivery.state, delivery.run) == ("delivered", "finished")
    assert [(each.name, each.status) for each in delivery.tools] == [("refund", "error")]
    assert "the bank is down" in delivery.tools[0].detail
