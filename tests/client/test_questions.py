import asyncio
import threading
from decimal import Decimal

import pytest

from feedback.client import FeedbackManager, Misconfigured, SyncFeedbackManager, Unavailable
from feedback.client.calls import asking
from feedback.client.connection import fake_desks
from tests.support.samples import CALL_SHAPES, approval, tool_calls

PAYMENT = {"amount": Decimal(5000), "token": "hunter2"}


def ask_sync(*args, **fields):
    return SyncFeedbackManager().ask(*args, **fields)


def ask_async(*args, **fields):
    return asyncio.run(FeedbackManager().ask(*args, **fields))


def decided(decide, prompt, ask=ask_sync, **fields):
    """The result of asking again, once the same request has been decided."""
    fields |= {"timeout": 0, "idempotency_key": "k"}
    decide(ask("Pay?", prompt, **fields))
    return ask("Pay?", prompt, **fields)


@pytest.mark.parametrize("ask", [ask_sync, ask_async], ids=["sync", "async"])
@pytest.mark.parametrize("shape", CALL_SHAPES.values(), ids=CALL_SHAPES)
def test_an_edit_does_not_read_as_an_approval_of_what_was_asked(desk, shape, ask):
    result = decided(lambda request: desk.edit(request, {"amount": "50"}), shape(PAYMENT), ask)

    assert (bool(result), result.state) == (False, "edited")
    assert result.approved_calls == [("refund", PAYMENT | {"amount": Decimal(50)})]


@pytest.mark.parametrize("shape", CALL_SHAPES.values(), ids=CALL_SHAPES)
@pytest.mark.parametrize(
    ("verb", "state"), [("approve", "approved"), ("reject", "rejected"), ("expire", "expired")]
)
def test_only_an_approval_is_true_and_has_calls(desk, shape, verb, state):
    result = decided(getattr(desk, verb), shape(PAYMENT))

    assert (bool(result), result.state) == (verb == "approve", state)
    assert result.approved_calls == [("refund", PAYMENT)] * (verb == "approve")


def test_a_pending_result_is_false(desk):
    result = SyncFeedbackManager().ask("Pay?", approval(), timeout=0)
    assert (bool(result), result.state, result.approved_calls) == (False, "pending", [])


def test_a_response_is_false_whatever_it_says(desk):
    result = decided(lambda request: desk.respond(request, "no"), "Pay?", options=["yes", "no"])
    assert (bool(result), result.answer, result.approved_calls) == (False, "no", [])


def test_of_several_calls_only_the_approved_ones_may_run(desk):
    actions = [
        {"decision": "reject"},
        {"decision": "edit", "value": {"n": 9}},
        {"decision": "respond", "value": "Done"},
        {"decision": "approve"},
    ]
    prompt = tool_calls(**{name: {"n": 1} for name in "abcd"})

    result = decided(lambda request: desk.decide(request, actions), prompt)

    assert (bool(result), result.state) == (False, "answered")
    assert result.approved_calls == [("b", {"n": 9}), ("d", {"n": 1})]


def test_printing_an_approval_shows_no_secret(desk):
    result = decided(desk.approve, approval(PAYMENT))
    assert "hunter2" not in repr(result) + result.model_dump_json()


def test_an_answer_in_a_dialect_that_is_new_to_the_client_is_not_trusted(desk):
    request = decided(desk.approve, "Go?").model_copy(update={"dialect": "newer"})
    with pytest.raises(Misconfigured, match="Upgrade the client"):
        asking.AskResult.of(request, "Go?")


@pytest.fixture
def intercept(desk):
    """Calls a function once: before the first GET, or after the first POST."""
    line = fake_desks[-1]

    class Intercepted:
        def __init__(self):
            self.hooks = {}

        def send(self, call):
            if call.method == "GET":
                self.hooks.pop("GET", lambda: None)()
            reply = line.send(call)
            self.hooks.pop(call.method, lambda: None)()
            return reply

    fake_desks.append(intercepted := Intercepted())
    yield intercepted.hooks.__setitem__
    fake_desks.remove(intercepted)


def press_ctrl_c():
    raise KeyboardInterrupt


each_moment = pytest.mark.parametrize("method", ["POST", "GET"], ids=["filing", "waiting"])


@each_moment
def test_an_interrupted_caller_withdraws_its_request(desk, intercept, method):
    intercept(method, press_ctrl_c)

    with pytest.raises(KeyboardInterrupt):
        SyncFeedbackManager().ask("Go?", None)

    assert [(each.state, each.reason) for each in desk.requests] == [
        ("cancelled", "Its asker stopped waiting.")
    ]


@each_moment
def test_a_cancelled_task_withdraws_its_request(desk, intercept, method):
    ended = threading.Event()

    async def ask_and_be_cancelled():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def cancel():
            loop.call_soon_threadsafe(task.cancel)
            ended.wait(30)
            raise Unavailable("The test is over.")

        intercept(method, cancel)
        await FeedbackManager().ask("Go?", None)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(ask_and_be_cancelled())
    ended.set()

    assert [each.state for each in desk.requests] == ["cancelled"]


def test_a_decision_that_came_first_stands_and_is_logged(desk, intercept, caplog):
    intercept("GET", lambda: (desk.approve(), press_ctrl_c()))

    with pytest.raises(KeyboardInterrupt):
        SyncFeedbackManager().ask("Go?", None)

    assert [each.state for each in desk.requests] == ["approved"]
    assert "was not withdrawn: This request was already approved" in caplog.text
