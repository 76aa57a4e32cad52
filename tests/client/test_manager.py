"""The managers, on a real desk and on `FakeDesk`."""

import asyncio
import threading
import uuid
from datetime import date
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage

from feedback.client import FeedbackManager, FeedbackSource, Invalid, Misconfigured
from feedback.client import SyncFeedbackManager as Manager
from feedback.client.testing import FakeDesk
from tests.support.waits import eventually

RATING = {"source": "mcp_server", "category": "rating", "target": {"type": "run", "id": "r1"}}


def test_an_event_is_submitted_with_its_values_as_json(desk):
    payload = {
        "on": date(2030, 1, 2),
        "cost": Decimal("0.10"),
        "token": "hunter2",
        "said": AIMessage("Hi"),
    }

    event = Manager().submit(**RATING, payload=payload, execution_context={"thread_id": "t"})

    assert desk.events == [event] == [Manager().get(event.feedback_id)]
    assert (event.source, event.correlation_id) == (FeedbackSource("mcp_server"), "t")
    assert event.payload.pop("said")["content"] == "Hi"
    assert event.payload == {"on": "2030-01-02", "cost": "0.10", "token": "[masked]"}
    assert Manager().get(uuid.uuid4()) is None


def test_a_repeated_key_returns_the_first_event(desk):
    first, second = (desk.manager.submit(**RATING, idempotency_key="k") for _ in range(2))

    assert desk.events == [first] == [second]


def test_bad_input_names_its_field(desk):
    with pytest.raises(Invalid) as raised:
        Manager().submit(**RATING | {"target": {"type": "run"}})

    assert raised.value.errors == [{"field": "target.id", "cause": "is required"}]


@pytest.mark.parametrize(
    "ask",
    [Manager().ask, lambda *args, **fields: asyncio.run(FeedbackManager().ask(*args, **fields))],
    ids=["sync", "async"],
)
def test_ask_waits_for_the_answer_or_its_timeout(desk, ask):
    def review():
        desk.respond(eventually(desk.pending)[0], "blue")

    reviewer = threading.Thread(target=review)
    reviewer.start()

    answered = ask("Colour?", None, options=["red", "blue"])
    reviewer.join()

    assert (answered.state, answered.answer, answered.delivery) == ("answered", "blue", None)
    assert ask("Anyone?", None, timeout=0.05).state == "pending"


def test_a_fake_desk_does_not_guess_which_request_is_meant():
    with FakeDesk() as desk:
        for _ in range(2):
            Manager().ask("Go?", None, timeout=0)

        with pytest.raises(Misconfigured, match="2 requests are pending"):
            desk.approve()


def test_ask_puts_the_callers_own_credential_back_into_an_edit(desk):
    prompt = {"type": "desk_approval", "action": "pay", "args": {"amount": 9, "password": "s3cret"}}
    reviewer = threading.Thread(
        target=lambda: desk.edit(eventually(desk.pending)[0], {"amount": 1})
    )
    reviewer.start()

    answered = Manager().ask("Pay?", prompt)
    reviewer.join()

    assert answered.answer["args"] == {"amount": 1, "password": "s3cret"}


def test_a_choice_can_name_its_refusal_alone(desk):
    choice = {"options": ["red", "blue"], "answers": {"reject": "neither"}}
    request = Manager().ask("Colour?", None, timeout=0, **choice)

    with pytest.raises(Invalid, match="cannot be approve"):
        desk.approve()
    assert desk.expire().answer == "neither"
    assert request.answers.model_dump() == {"reject": "neither"}
    with pytest.raises(Invalid, match=r"answers\.approve: is required, unless"):
        Manager().ask("Go?", None, timeout=0, answers={"reject": "no"})
