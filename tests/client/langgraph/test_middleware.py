"""LangChain's `create_agent` with `HumanInTheLoopMiddleware`, unchanged."""

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from feedback.client import Invalid
from feedback.client.langgraph import supervise
from tests.agents.common import on_thread
from tests.agents.graphs import gated_agent

GATED = {"refund": True}
ASK = {"messages": "Please refund me"}
both_modes = pytest.mark.parametrize("mode", ["batched", "per_call"])


class Bank:
    def __init__(self):
        self.paid, self.keys, self.error = [], [], None

        @tool
        def refund(amount: int, api_key: str = ""):
            """Pay a customer back."""
            if self.error:
                raise self.error
            self.paid.append(amount)
            self.keys.append(api_key)
            return f"Paid {amount}"

        refund.handle_tool_error = True
        self.refund, self.saver = refund, InMemorySaver()

    def graph(self, *amounts, mode, gates=GATED, args=None, **options):
        calls = [("refund", {"amount": amount, **(args or {})}) for amount in amounts]
        options.setdefault("saver", self.saver)
        return gated_agent(calls, [self.refund], gates, mode=mode, **options)


@pytest.fixture
def bank():
    return Bank()


def tool_replies(agent):
    messages = agent.get_state(on_thread("t")).values["messages"]
    return {m.tool_call_id: (m.status, m.text) for m in messages if m.type == "tool"}


def statuses(request):
    return [(each.tool_call_id, each.status) for each in request.delivery.tools]


def test_three_calls_give_three_requests_answerable_in_any_order(desk, start, bank):
    agent = supervise(bank.graph(10, 20, 30, mode="per_call"), name="g")
    start(agent, ASK)
    ten, twenty, thirty = desk.pending()
    assert thirty.execution_context.tool_call_id == "call-2"

    edited = desk.edit(thirty, {"amount": 3})
    desk.reject(ten, comment="Too old")
    approved = desk.approve(twenty)

    assert bank.paid == [3, 20]
    assert (statuses(edited), edited.delivery.run) == ([("call-2", "success")], "paused")
    assert (statuses(approved), approved.delivery.run) == ([("call-1", "success")], "finished")
    assert tool_replies(agent)["call-0"][1].endswith("with reason: Too old")


def test_a_batch_takes_one_decision_for_each_call(desk, start, bank):
    agent = supervise(bank.graph(10, 10, 30, 40, mode="batched"), name="g")
    start(agent, ASK)

    request = desk.decide(
        actions=[
            {"decision": "reject", "comment": "A duplicate"},
            {"decision": "approve"},
            {"decision": "edit", "value": {"amount": 3}},
            {"decision": "respond", "value": "Paid by hand"},
        ]
    )

    assert (request.state, sorted(bank.paid)) == ("answered", [3, 10])
    assert statuses(request) == [("call-1", "success"), ("call-2", "success")]
    assert tool_replies(agent)["call-0"][0] == "error"
    assert tool_replies(agent)["call-3"] == ("success", "Paid by hand")


@both_modes
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"amount": "80"}, "value.amount: must stay of type number"),
        ({"name": "wire_money", "args": {"amount": 80}}, "value.name: is not an argument"),
    ],
)
def test_a_bad_edit_is_refused_and_the_request_stays_answerable(desk, bank, mode, edit, cause):
    supervise(bank.graph(80, mode=mode), name="g").invoke(ASK, on_thread("t"))

    with pytest.raises(Invalid, match=cause):
        desk.decide(actions=[{"decision": "edit", "value": edit}])
    desk.approve()

    assert bank.paid == [80]


def test_an_edit_is_checked_against_the_tools_own_schema(desk, bank):
    supervise(bank.graph(80, mode="per_call"), name="g").invoke(ASK, on_thread("t"))

    with pytest.raises(Invalid, match="must be a whole number"):
        desk.edit(args={"amount": 7.5})


@both_modes
def test_only_the_allowed_decisions_are_taken(desk, bank, mode):
    gates = {"refund": {"allowed_decisions": ["approve", "reject"]}}
    supervise(bank.graph(80, mode=mode, gates=gates), name="g").invoke(ASK, on_thread("t"))

    with pytest.raises(Invalid, match="cannot be edit here"):
        desk.edit(args={"amount": 1})


@both_modes
def test_an_edit_gives_the_tool_the_real_credential(desk, bank, mode):
    graph = bank.graph(80, mode=mode, args={"api_key": "live-key-12345"})
    supervise(graph, name="g").invoke(ASK, on_thread("t"))

    request = desk.edit(args={"amount": 8})

    assert (bank.paid, bank.keys) == ([8], ["live-key-12345"])
    assert "live-key" not in request.model_dump_json()


@both_modes
def test_an_approved_tool_that_reports_an_error_is_no_success(desk, start, bank, mode):
    start(supervise(bank.graph(80, mode=mode), name="g"), ASK)
    bank.error = ToolException("card declined")

    request = desk.approve()

    assert (request.delivery.state, statuses(request)) == ("delivered", [("call-0", "error")])
    assert request.delivery.tools[0].detail == "card declined"
    assert request.delivery.is_flagged


@pytest.mark.parametrize("status", ["error", "success"])
@pytest.mark.parametrize(
    "wrap",
    [lambda reply: reply, lambda reply: Command(update={"messages": [reply]})],
    ids=["bare", "in a command"],
)
def test_a_tools_own_reply_says_whether_it_worked(desk, wrap, status):
    @tool
    def refund(amount: int):
        """Pay a customer back."""
        return wrap(ToolMessage("The bank has spoken.", tool_call_id="call-0", status=status))

    graph = gated_agent([("refund", {"amount": 80})], [refund], GATED, mode="batched")
    supervise(graph, name="g").invoke(ASK, on_thread("t"))

    request = desk.approve()

    assert statuses(request) == [("call-0", status)]
    assert request.delivery.is_flagged is (status == "error")


@both_modes
def test_an_approved_tool_that_raises_fails_the_delivery_until_it_is_retried(desk, bank, mode):
    supervise(bank.graph(80, mode=mode), name="g").invoke(ASK, on_thread("t"))
    bank.error = ConnectionError("the bank is down")

    request = desk.edit(args={"amount": 8})

    assert (request.delivery.state, request.delivery.run) == ("failed", "error")
    assert request.delivery.cause == "ConnectionError: the bank is down"
    assert statuses(request) == [("call-0", "error")]
    bank.error = None
    assert statuses(desk.retry(request)) == [("call-0", "success")]
    assert bank.paid == [8]


def over(threshold):
    when = lambda call: call.tool_call["args"]["amount"] > threshold  # noqa: E731
    return {"refund": {"allowed_decisions": ["approve", "edit", "reject"], "when": when}}


DEPLOYS = {
    "raises the threshold": lambda mode: {"mode": mode, "gates": over(1000)},
    "ungates the tool": lambda mode: {"mode": mode, "gates": {"other": True}},
    "drops the middleware": lambda mode: {"mode": mode, "gates": None},
    "changes the mode": lambda mode: {
        "mode": "batched" if mode == "per_call" else "per_call",
        "gates": over(100),
    },
    "ungates it and swallows errors": lambda mode: {
        "mode": mode,
        "gates": over(1000),
        "middleware": [ToolRetryMiddleware(max_retries=1, initial_delay=0)],
    },
}


@pytest.mark.lengthy
@both_modes
@pytest.mark.parametrize("change", DEPLOYS)
@pytest.mark.parametrize("versions", [(None, None), ("1", "2")], ids=["unversioned", "versioned"])
def test_a_rejection_after_a_deploy_pays_nothing(real, deploy, bank, mode, change, versions):
    before = bank.graph(500, mode=mode, gates=over(100))
    supervise(before, name="g", version=versions[0]).invoke(ASK, on_thread("t"))
    deploy(real, bank.graph(500, **DEPLOYS[change](mode)), version=versions[1])

    request = real.reject()
    assert request.delivery.state in {"failed", "needs_operator"}

    assert real.retry(request).delivery.state in {"failed", "needs_operator"}
    assert bank.paid == []


@both_modes
def test_without_the_desk_that_rejection_would_pay(bank, mode):
    """The fact about LangChain that makes the watch on tool calls necessary."""
    bank.graph(500, mode=mode, gates=over(100)).invoke(ASK, on_thread("t"))
    rejection = {"type": "reject"} if mode == "per_call" else {"decisions": [{"type": "reject"}]}

    bank.graph(500, mode=mode, gates=over(1000)).invoke(Command(resume=rejection), on_thread("t"))

    assert bank.paid == [500]


@both_modes
def test_an_edit_after_a_deploy_does_not_pay_the_original_amount(real, deploy, bank, mode):
    supervise(bank.graph(500, mode=mode), name="g").invoke(ASK, on_thread("t"))
    deploy(real, bank.graph(500, mode=mode, gates=over(1000)))

    request = real.edit(args={"amount": 5})

    assert (request.delivery.is_flagged, bank.paid) == (True, [])
    assert "no longer asks" in request.delivery.cause


def test_approving_one_call_after_a_deploy_does_not_run_its_undecided_sibling(real, deploy, bank):
    supervise(bank.graph(10, 20, mode="per_call"), name="g").invoke(ASK, on_thread("t"))
    deploy(real, bank.graph(10, 20, mode="per_call", gates=None))

    real.approve(real.pending()[0])

    assert 20 not in bank.paid


@both_modes
@pytest.mark.parametrize("hidden", [False, True], ids=["subgraph", "called by name"])
def test_the_watch_reaches_an_agent_within_a_graph(real, deploy, bank, mode, hidden):
    def outer(gates):
        inner = {"agent": bank.graph(500, mode=mode, gates=gates, saver=False)}
        node = (lambda state: inner["agent"].invoke(state)) if hidden else inner["agent"]
        builder = StateGraph(MessagesState).add_node("agent", node).add_edge(START, "agent")
        return builder.compile(bank.saver)

    supervise(outer(over(100)), name="g").invoke(ASK, on_thread("t"))
    deploy(real, outer(over(1000)))

    request = real.reject()
    retried = real.retry(request)

    assert (request.delivery.is_flagged, retried.delivery.is_flagged, bank.paid) == (True, True, [])


@pytest.mark.parametrize(("gates", "ran"), [({"notify": True}, True), (None, False)])
def test_an_edit_of_an_argument_that_langchain_hides_runs_only_if_it_is_read(
    fake, deploy, gates, ran
):
    saver, sent = InMemorySaver(), []

    @tool
    def notify(text: str, callbacks: str = ""):
        """Send a message."""
        sent.append(text)

    def graph(gates):
        calls = [("notify", {"text": "Hi", "callbacks": "all"})]
        return gated_agent(calls, [notify], gates, mode="per_call", saver=saver)

    supervise(graph({"notify": True}), name="g").invoke(ASK, on_thread("t"))
    deploy(fake, graph(gates))

    delivery = fake.edit(args={"callbacks": "none"}).delivery

    assert (delivery.state == "delivered", sent) == (ran, ["Hi"] if ran else [])
