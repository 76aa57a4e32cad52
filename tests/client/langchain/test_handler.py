"""Which events a failure gives, in real graphs."""

import asyncio
import urllib.error
import urllib.request
import uuid
from contextlib import suppress

import httpx
import pytest
import requests
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, ToolRetryMiddleware
from langchain_core.language_models.fake_chat_models import (
    FakeListChatModel,
    FakeListChatModelError,
)
from langchain_core.messages import AIMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import ToolException, tool
from langgraph.errors import NodeTimeoutError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from feedback.client import SyncFeedbackManager
from feedback.client.langchain import FeedbackCallbackHandler, handler
from feedback.client.langchain.reports import category_of
from feedback.client.langgraph import supervise
from tests.agents.graphs import ScriptedModel, chain, side_by_side
from tests.support.processes import free_port

THRICE = RetryPolicy(max_attempts=3, initial_interval=0, jitter=False, retry_on=Exception)
NO_NOTES = {"notes": []}


@tool
def fetch(url: str) -> str:
    """Fetch a page."""
    return httpx.get(url, timeout=0.02, verify=False).text


@tool
async def linger(seconds: float) -> None:
    """Take a while."""
    await asyncio.sleep(seconds)


class DownModel(ScriptedModel):
    calls: list = []

    def _generate(self, *args, **kwargs):
        raise ConnectionError("The model is down")


def fail(_):
    raise ValueError("No such order")


def one_node(node, **options):
    return (
        StateGraph(MessagesState)
        .add_node("work", node, **options)
        .add_edge(START, "work")
        .compile()
    )


def calling(url, count=1):
    calls = [{"name": "fetch", "args": {"url": url}, "id": f"call-{n}"} for n in range(count)]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def kinds(desk):
    return [(e.source, e.category, e.target.type) for e in desk.events]


SHAPES = {
    "raised": lambda url: one_node(ToolNode([fetch], handle_tool_errors=False)),
    "handled": lambda url: one_node(ToolNode([fetch], handle_tool_errors=True)),
    "retried": lambda url: one_node(ToolNode([fetch]), retry_policy=THRICE),
    "subgraph": lambda url: one_node(one_node(ToolNode([fetch])), retry_policy=THRICE),
    "agent": lambda url: create_agent(
        ScriptedModel(calls=[("fetch", {"url": url})]),
        [fetch],
        middleware=[ToolRetryMiddleware(initial_delay=0, jitter=False)],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tool_that_times_out_gives_exactly_one_event(fake, run, config, silent_url, shape):
    with suppress(httpx.ReadTimeout):
        given = {"messages": ["Go"]} if shape == "agent" else calling(silent_url)
        run(SHAPES[shape](silent_url), given)

    (event,) = fake.events
    assert kinds(fake) == [("tool", "timeout", "tool_call")]
    assert event.payload == {
        "error": "timed out",
        "error_type": "ReadTimeout",
        "operation": "fetch",
    }
    context = event.execution_context
    assert (event.target.id, context.tool_call_id, context.thread_id) == ("call-0", "call-0", "t")
    assert context.node_id == ("tools" if shape == "agent" else "work")
    assert config["callbacks"][0]._runs == {}


def test_each_call_and_each_run_that_fails_has_its_own_event(fake, run, silent_url):
    for _ in range(2):
        run(SHAPES["handled"](silent_url), calling(silent_url, count=2))

    assert sorted(event.target.id for event in fake.events) == ["call-0"] * 2 + ["call-1"] * 2


def test_control_flow_gives_no_event(fake, run, config):
    asking = tool(lambda order: interrupt(order), description="Ask.")
    inner = chain(False, ask=lambda state: asking.invoke({"order": "A-1"}))
    jumping = chain(False, jump=lambda state: Command(graph=Command.PARENT, goto="last"))

    assert "__interrupt__" in run(chain(outer=inner), NO_NOTES)
    run(chain(outer=jumping, last=lambda state: None), NO_NOTES)
    stream = chain(a=lambda state: None, b=lambda state: None).stream(NO_NOTES, config)
    next(stream)
    stream.close()

    assert fake.events == []


def test_a_node_a_chain_and_a_retriever_are_named(fake, run):
    class Index(BaseRetriever):
        def _get_relevant_documents(self, query):
            raise ValueError("No index")

    step = RunnableLambda(fail).with_retry(wait_exponential_jitter=False)
    for failing in (
        chain(outer=chain(False, pay=fail)),
        chain(pay=lambda s: step.invoke(1)),
        Index(),
    ):
        with pytest.raises(ValueError, match="No "):
            run(failing, "Where?" if isinstance(failing, Index) else NO_NOTES)

    assert [(e.source, e.target.type, e.payload["operation"]) for e in fake.events] == [
        ("agent", "node", "pay"),
        ("agent", "run", "fail"),
        ("tool", "run", "Index"),
    ]
    assert (fake.events[0].target.id, fake.events[0].category) == ("pay", "failure")


def test_an_error_that_is_wrapped_is_one_failure_and_one_raised_again_is_two(fake, run):
    error = ValueError("Always this one")

    def throw(_):
        raise error

    def wrap(state):
        try:
            RunnableLambda(throw).invoke(1)
        except ValueError as cause:
            raise RuntimeError("Wrapped") from cause

    for _ in range(2):
        with pytest.raises(RuntimeError):
            run(chain(pay=wrap), NO_NOTES)

    assert [event.payload["error"] for event in fake.events] == ["Always this one"] * 2


def test_a_model_that_is_retried_fails_once(fake, run):
    retrying = ModelRetryMiddleware(initial_delay=0, jitter=False)
    run(create_agent(DownModel(), [], middleware=[retrying]), {"messages": ["Go"]})

    (event,) = fake.events
    assert kinds(fake) == [("generation", "failure", "generation")]
    assert event.execution_context.generation_id == event.target.id


def test_a_stream_cut_short_keeps_its_partial_text(fake, config):
    breaking = FakeListChatModel(responses=["Canberra"], error_on_chunk_number=3)
    graph = chain(answer=lambda state: breaking.invoke("Capital?"))
    for stream in (
        breaking.stream("?", config),
        graph.stream(NO_NOTES, config, stream_mode="messages"),
    ):
        with pytest.raises(FakeListChatModelError):
            list(stream)
    stream = breaking.stream("?", config)
    next(stream)
    stream.close()

    assert [(e.source, e.category, e.payload["partial_text"]) for e in fake.events] == [
        ("generation", "failure", "Can"),
        ("generation", "failure", "Can"),
        ("generation", "cancellation", "C"),
    ]


def test_a_tool_that_answers_with_its_own_error_has_failed(fake, run):
    @tool
    def refund(api_key: str) -> None:
        """Refund."""
        raise ToolException(f"The bank refuses {api_key}")

    refund.handle_tool_error = True
    call = {"type": "tool_call", "name": "refund", "args": {"api_key": "hunter2hunter2"}, "id": "c"}
    run(refund, call)

    assert kinds(fake) == [("tool", "failure", "tool_call")]
    assert fake.events[0].payload["error"] == "The bank refuses [masked]"


async def lingering(state):
    await linger.ainvoke({"seconds": 60})


async def impatient(state):
    await asyncio.wait_for(lingering(state), 0.1)


async def forgiving(state):
    with suppress(TimeoutError):
        await impatient(state)


async def failing_soon(state):
    await asyncio.sleep(0.05)
    fail(state)


@pytest.mark.parametrize(
    ("graph", "patience", "expected"),
    [
        (chain(work=impatient), 60, ("tool", "timeout", "tool_call")),
        (chain(work=forgiving), 60, ("tool", "cancellation", "tool_call")),
        (chain(work=lingering), 0.5, ("tool", "cancellation", "tool_call")),
        (side_by_side(a=lingering, b=failing_soon), 60, ("agent", "failure", "node")),
        (one_node(lingering, timeout=0.1), 60, ("agent", "timeout", "node")),
    ],
    ids=["wait_for", "survived", "caller", "sibling", "node timeout"],
)
def test_a_cancellation_is_an_event_only_if_nothing_explains_it(
    fake, config, graph, patience, expected
):
    with suppress(TimeoutError, ValueError, NodeTimeoutError):
        asyncio.run(asyncio.wait_for(graph.ainvoke(NO_NOTES | {"messages": []}, config), patience))

    assert kinds(fake) == [expected]


def test_http_clients_timeouts_are_timeouts_and_their_refusals_are_not(silent_url):
    def raised(get, url):
        with pytest.raises((httpx.HTTPError, OSError)) as caught:
            get(url, timeout=0.02)
        return category_of(caught.value)

    for get in (httpx.get, requests.get, urllib.request.urlopen):
        assert raised(get, silent_url) == "timeout"
        assert raised(get, f"http://127.0.0.1:{free_port()}") == "failure"
    assert category_of(urllib.error.URLError(TimeoutError())) == "timeout"
    assert category_of(ExceptionGroup("Both", [TimeoutError(), ValueError()])) == "failure"


def test_a_credential_is_masked_before_the_error_is_cut(fake, config):
    def leak(_):
        raise ValueError("." * 1985 + " sk-" + "a1" * 20 + "." * 100_000)

    with pytest.raises(ValueError, match="sk-"):
        RunnableLambda(leak).invoke(1, config)

    error = fake.events[0].payload["error"]
    assert (len(error), "sk-" in error) == (2000, False)


def test_nothing_is_raised_into_the_agent(monkeypatch, caplog):
    monkeypatch.delenv("FEEDBACK_API_KEY", raising=False)
    keyless = FeedbackCallbackHandler(SyncFeedbackManager())
    keyless.raise_error = True

    with pytest.raises(ValueError, match="No such order"):
        RunnableLambda(fail).invoke(1, {"callbacks": [keyless]})

    assert "FEEDBACK_API_KEY" in caplog.text


def test_two_handlers_for_one_desk_give_one_event_with_the_given_context(fake):
    both = [FeedbackCallbackHandler(graph_id="refunds") for _ in range(2)]
    with pytest.raises(ValueError, match="No such order"):
        RunnableLambda(fail).invoke(1, {"callbacks": both})

    assert [event.execution_context.graph_id for event in fake.events] == ["refunds"]


def test_runs_that_never_end_are_forgotten(fake, monkeypatch):
    monkeypatch.setattr(handler, "MOST_OPEN_RUNS", 20)
    watching = FeedbackCallbackHandler()
    for _ in range(100):
        watching.on_chain_start(None, None, run_id=uuid.uuid4())

    assert len(watching._runs) <= 20


def test_a_handler_bound_to_a_supervised_graph_covers_its_resumed_runs(fake):
    graph = chain(ask=lambda state: {"notes": [interrupt("Pay?")]}, pay=fail)
    agent = supervise(graph.with_config(callbacks=[FeedbackCallbackHandler()]), name="refunds")
    agent.invoke(NO_NOTES, {"configurable": {"thread_id": "t"}})

    fake.approve()

    assert [(event.target.id, event.correlation_id) for event in fake.events] == [("pay", "t")]
