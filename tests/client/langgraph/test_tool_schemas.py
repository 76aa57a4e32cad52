"""An edit that the tool would refuse is refused first, although the question has no schema."""

from decimal import Decimal
from typing import Annotated, Literal

import pytest
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, Field, create_model

from feedback.client import Invalid
from feedback.client.langgraph import ask_approval, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import gated_agent


class Line(BaseModel):
    count: int = Field(ge=1)


def pause(desk, graph):
    supervise(graph, name="g").invoke({"messages": "Go"}, on_thread("t"))
    (request,) = desk.pending()
    return request


def inside(node):
    builder = StateGraph(MessagesState).add_node("inner", node).add_edge(START, "inner")
    return builder.compile(checkpointer=InMemorySaver())


def gated(calls, tools, mode="batched", *, is_nested=False):
    gates = {name: True for name, _ in calls}
    graph = gated_agent(
        calls, tools, gates, mode=mode, saver=None if is_nested else InMemorySaver()
    )
    return inside(graph) if is_nested else graph


@pytest.mark.parametrize(
    ("mode", "is_nested"), [("batched", False), ("batched", True), ("per_call", False)]
)
def test_an_edit_is_held_to_the_tools_own_types(desk, mode, is_nested):
    ran = []

    @tool
    def refund(amount: int, fee: float, lines: list[Line], by: Literal["card", "cash"] | None):
        """Pay a customer back."""
        ran.append((amount, fee, by))

    args = {"amount": 80, "fee": 2, "lines": [{"count": 1}], "by": "card"}
    request = pause(desk, gated([("refund", args)], [refund], mode, is_nested=is_nested))
    for change, said in (
        ({"amount": 40.5}, "amount: must be a whole number"),
        ({"lines": [{"count": 0}]}, "lines.0.count: must be at least 1"),
        ({"by": "cheque"}, 'by: must be one of "card", "cash"'),
    ):
        with pytest.raises(Invalid, match=said):
            desk.edit(request, args | change)
    desk.edit(request, args | {"fee": 2.5, "by": None})
    assert ran == [(80, 2.5, None)]


def test_two_tools_keep_their_own_models_of_the_same_name(desk):
    def taking(name, kind):
        model = create_model(name, line=(create_model("Line", count=(kind, ...)), ...))
        return StructuredTool.from_function(
            lambda line: "", name=name, description=name, args_schema=model
        )

    calls = [(name, {"line": {"count": 1}}) for name in ("weigh", "count")]
    request = pause(desk, gated(calls, [taking("weigh", float), taking("count", int)]))
    half = {"decision": "edit", "value": {"line": {"count": 0.5}}}
    with pytest.raises(Invalid, match=r"^actions.1.value.line.count: must be a whole number$"):
        desk.decide(request, actions=[half, half])


def test_a_schema_that_python_cannot_read_does_not_strand_the_thread(desk):
    @tool
    def greet(name: Annotated[str, Field(pattern=r"^\p{L}+$")]):
        """Say hello."""

    request = pause(desk, gated([("greet", {"name": "Kim"})], [greet]))
    assert desk.approve(request).delivery.run == "finished"


def test_an_approval_inside_a_tool_is_held_to_the_arguments_that_it_shares(desk):
    paid = []

    @tool
    def refund(amount: int, fee: int):
        """Pay a customer back."""
        paid.append(ask_approval("refund", {"amount": amount, "fee": f"${fee}"}).args)

    calls = [("refund", {"amount": 80, "fee": 2})]
    request = pause(desk, gated_agent(calls, [refund], {}, mode="batched", saver=InMemorySaver()))
    with pytest.raises(Invalid, match="amount: must be a whole number"):
        desk.edit(request, {"amount": 40.5, "fee": "$2"})
    desk.edit(request, {"amount": 40, "fee": "$1"})
    assert paid == [{"amount": 40, "fee": "$1"}]


def test_an_approvals_model_is_checked_by_the_desk_and_then_by_the_agent(desk):
    class Refund(BaseModel):
        count: int
        amount: Decimal = Field(gt=0)

    paid = []

    def ask(state):
        args = {"count": 1, "amount": Decimal("80.00")}
        paid.append(ask_approval("refund", args, args_schema=Refund).args)

    request = pause(desk, inside(ask))
    with pytest.raises(Invalid, match="count: must be a whole number"):
        desk.edit(request, {"count": 1.5, "amount": "80.00"})
    # A schema cannot bound a decimal that travels as text.
    desk.edit(request, {"count": 1, "amount": "-5"})
    (again,) = desk.pending()
    assert (paid, "amount: " in again.prompt["description"]) == ([], True)
    desk.edit(again, {"count": 1, "amount": "5"})
    assert paid == [{"count": 1, "amount": Decimal(5)}]
