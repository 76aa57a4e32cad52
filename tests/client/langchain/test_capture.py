"""`capture_tool_feedback`."""

import asyncio

import pytest
from langchain_core.tools import tool
from langgraph.types import interrupt

from feedback.client import FeedbackManager
from feedback.client.langchain import capture_tool_feedback
from tests.agents.graphs import chain


def test_a_block_is_captured_sync_or_async_and_its_error_goes_on(fake):
    capture = capture_tool_feedback(
        FeedbackManager(), tool_call_id="c", operation="pay", execution_context={"thread_id": "t"}
    )

    async def wait():
        async with capture, asyncio.timeout(0):
            await asyncio.sleep(60)

    with capture:
        pass
    with pytest.raises(KeyError), capture, capture_tool_feedback():
        raise KeyError("order")
    with pytest.raises(TimeoutError):
        asyncio.run(wait())

    inner, timeout = fake.events
    assert inner.payload == {"error": "'order'", "error_type": "KeyError", "operation": "tool"}
    assert (timeout.source, timeout.category, timeout.target.id) == ("tool", "timeout", "c")
    assert (timeout.payload["operation"], timeout.correlation_id) == ("pay", "t")


def test_every_kind_of_function_can_be_decorated(fake):
    @capture_tool_feedback()
    def plain(password):
        if password:
            raise PermissionError(f"Not {password}")
        return "Paid"

    @capture_tool_feedback()
    async def awaited():
        raise PermissionError

    @capture_tool_feedback()
    def generator():
        yield 1
        raise PermissionError

    @capture_tool_feedback()
    async def async_generator():
        yield 1
        raise PermissionError

    async def drain():
        return [each async for each in async_generator()]

    assert (plain(""), next(generator())) == ("Paid", 1)
    for call in (
        lambda: plain("hunter2hunter2"),
        lambda: asyncio.run(awaited()),
        lambda: list(generator()),
        lambda: asyncio.run(drain()),
    ):
        with pytest.raises(PermissionError):
            call()

    operations = [event.payload["operation"] for event in fake.events]
    assert operations == ["plain", "awaited", "generator", "async_generator"]
    assert fake.events[0].payload["error"] == "Not [masked]"


def test_within_a_graph_it_knows_its_place_and_the_handler_adds_nothing(fake, run):
    @tool
    @capture_tool_feedback()
    def refund(order: str) -> None:
        """Refund an order."""
        raise LookupError(order or interrupt("Which?"))

    run(chain(pay=lambda state: refund.invoke({"order": ""})), {"notes": []})
    with pytest.raises(LookupError):
        run(chain(pay=lambda state: refund.invoke({"order": "A-1"})), {"notes": []})

    (event,) = fake.events
    assert (event.execution_context.thread_id, event.execution_context.node_id) == ("t", "pay")
