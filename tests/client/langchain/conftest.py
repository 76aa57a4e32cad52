import asyncio
import socket

import pytest

from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.testing import FakeDesk


@pytest.fixture
def fake():
    with FakeDesk() as desk:
        yield desk


@pytest.fixture
def config(fake):
    return {"callbacks": [FeedbackCallbackHandler()], "configurable": {"thread_id": "t"}}


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request, config):
    if request.param == "invoke":
        return lambda runnable, given: runnable.invoke(given, config)
    return lambda runnable, given: asyncio.run(runnable.ainvoke(given, config))


@pytest.fixture
def silent_url():
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
