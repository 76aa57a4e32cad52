"""Unit tests for refunds.py, with no server.

pytest refunds_test.py
"""

import uuid

import pytest
from refunds import agent

from feedback.client.testing import FakeDesk


@pytest.fixture
def desk():
    with FakeDesk() as desk:
        config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        agent.invoke({"order": "A-1", "amount": 80.0}, config)
        yield desk


def test_it_asks_first(desk):
    (request,) = desk.pending()
    assert request.prompt["args"] == {"order": "A-1", "amount": 80.0}


def test_it_pays_what_the_reviewer_approved(desk):
    assert desk.edit(args={"amount": 20}).delivery.result == "Paid 20.00"


def test_silence_pays_nothing(desk):
    assert desk.expire().delivery.result.startswith("Declined")
