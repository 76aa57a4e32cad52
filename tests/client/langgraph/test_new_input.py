"""A customer who writes again loses nothing, and nothing else can drop a pause by accident."""

import asyncio
import threading
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from feedback.client import AlreadyClosed, Invalid, ThreadPaused
from feedback.client.langgraph import DeskWarning, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import SupportModel, asks, chain

THREAD = on_thread("t")
EMPTY = {"notes": []}
both_modes = pytest.mark.parametrize("mode", ["batched", "per_call"])


@dataclass
class Customer:
    name: str
    db: object = None


class Chat:
    def __init__(self, mode="per_call", **options):
        self.paid, self.model = [], SupportModel()

        @tool
        def refund(amount: int, runtime: ToolRuntime[Customer | None]):
            """Pay a customer back."""
            if amount == 13:
                raise ConnectionError("the bank is down")
            self.paid.append((amount, runtime.context.name) if runtime.context else amount)
            return "Paid"

        gate = {"allowed_decisions": ["approve", "reject"]}
        gate["when"] = lambda call: call.tool_call["args"]["amount"] > 5
        middleware = [HumanInTheLoopMiddleware({"refund": gate}, interrupt_mode=mode)]
        graph = create_agent(
            self.model, [refund], middleware=middleware, checkpointer=InMemorySaver()
        )
        self.agent = supervise(graph, name="g", **options)

    def say(self, text, **options):
        return self.agent.invoke({"messages": text}, THREAD, **options)

    @property
    def history(self):
        return [m.text for m in self.agent.get_state(THREAD).values["messages"] if m.text]


@both_modes
def test_a_new_message_waits_for_the_answer_and_then_runs(desk, start, mode):
    chat = Chat(mode)
    paused = start(chat.agent, {"messages": "Refund 80"})
    (request,) = desk.pending()

    assert start(chat.agent, {"messages": "Any news?"}) == paused
    assert start(chat.agent, {"messages": [("user", "Hello?")]}) == paused

    assert [each.digest for each in desk.pending()] == [request.digest]
    assert [message.text for message in desk.held_messages()] == ["Any news?", "Hello?"]
    assert (desk.approve().delivery.run, chat.paid) == ("finished", [80])
    after = ["Any news?", "Re: Any news?", "Hello?", "Re: Hello?"]
    assert chat.history == ["Refund 80", "Paid", "Re: Paid", *after]


@pytest.mark.parametrize("mode", ["updates", "values", "messages"])
def test_streaming_a_held_message_shows_the_pause_and_stores_nothing(desk, mode):
    chat = Chat()
    chat.say("Refund 80")
    before = list(chat.agent.get_state_history(THREAD))

    chunks = list(chat.agent.stream({"messages": "Any news?"}, THREAD, stream_mode=mode))

    assert mode == "messages" or "__interrupt__" in chunks[-1]
    assert list(chat.agent.get_state_history(THREAD)) == before


def test_a_message_between_the_approval_and_its_delivery_costs_nothing(real):
    chat = Chat()
    chat.say("Refund 80")
    request = real.vote(decision="approve")

    chat.say("Any news?")
    real.work()

    assert (real.get(request).delivery.state, chat.paid) == ("delivered", [80])
    assert chat.history[-1] == "Re: Any news?"


def test_a_held_message_runs_with_its_own_context_and_may_pause_in_turn(desk):
    chat = Chat()
    chat.say("Refund 80", context=Customer("first"))
    chat.say("Refund 90", context=Customer("second"))
    chat.say("Thanks")

    first = desk.approve()

    assert first.delivery.next_requests == [desk.pending()[0].id]
    assert [message.text for message in desk.held_messages()] == ["Thanks"]
    desk.approve()
    assert (chat.paid, chat.history[-1]) == ([(80, "first"), (90, "second")], "Re: Thanks")


def test_a_held_message_whose_run_raises_is_flagged_and_retried_once_only(desk):
    chat = Chat()
    chat.say("Refund 80")
    chat.say("Any news?")
    chat.model.errors.append(ConnectionError("no model"))

    request = desk.approve()
    chat.say("Hello?")

    assert (request.delivery.state, chat.history[-1]) == ("failed", "Any news?")
    assert (desk.retry(request).delivery.state, chat.paid) == ("delivered", [80])
    assert chat.history[3:] == ["Any news?", "Re: Any news?", "Hello?", "Re: Hello?"]


def test_a_held_message_is_not_run_without_its_live_context(desk):
    chat = Chat()
    chat.say("Refund 80")
    chat.say("Refund 3", context=Customer("kim", threading.Lock()))

    request = desk.approve()

    assert (request.delivery.is_flagged, chat.paid) == (True, [80])
    assert "`db`" in request.delivery.cause
    chat.say("Hello?", context=Customer("other", threading.Lock()))
    assert chat.paid == [80, (3, "kim")]


@both_modes
def test_a_cancellation_lets_the_held_messages_run(desk, start, mode):
    chat = Chat(mode)
    start(chat.agent, {"messages": "Refund 80"})
    start(chat.agent, {"messages": "Any news?"})

    desk.cancel()

    assert (chat.paid, chat.history[-2:]) == ([], ["Any news?", "Re: Any news?"])
    assert start(chat.agent, {"messages": "Bye"})["messages"][-1].text == "Re: Bye"


@both_modes
@pytest.mark.parametrize("writes", ["before", "after"])
def test_the_chat_goes_on_once_a_failed_delivery_is_dismissed(desk, mode, writes):
    chat = Chat(mode)
    chat.say("Refund 13")
    request = desk.approve()

    if writes == "before":
        chat.say("Any news?")
    desk.dismiss(request)
    if writes == "after":
        chat.say("Any news?")

    assert "may have had its effect" in chat.history[1]
    assert chat.history[2:] == ["Any news?", "Re: Any news?"]


def test_the_callers_own_resume_lets_the_held_messages_run(desk):
    chat = Chat()
    chat.say("Refund 80")
    chat.say("Any news?")

    result = chat.agent.invoke(Command(resume={"type": "approve"}), THREAD)

    assert (chat.paid, result["messages"][-1].text) == ([80], "Re: Any news?")


def test_a_message_that_cannot_be_held_is_refused_at_once(desk, monkeypatch):
    monkeypatch.setattr("feedback.client.langgraph.new_input.MOST_HELD", 1)
    chat = Chat()
    chat.say("Refund 80")

    with pytest.raises(Invalid, match="messages: cannot be read"):
        chat.say([{"role": "nobody"}])
    chat.say("One")
    with pytest.raises(ThreadPaused, match="holds 1 messages"):
        chat.say("Two")


def test_with_last_messages_off_no_held_message_reaches_the_desk(desk):
    chat = Chat(last_messages=0)
    chat.say("Refund 80")
    chat.say("Any news?")

    assert desk.held_messages() == []
    desk.approve()
    assert chat.history[-1] == "Re: Any news?"


WAYS_IN = {
    "input": lambda agent: agent.invoke(EMPTY, THREAD),
    "async input": lambda agent: asyncio.run(agent.ainvoke(EMPTY, THREAD)),
    "update_state": lambda agent: agent.update_state(THREAD, EMPTY),
    "aupdate_state": lambda agent: asyncio.run(agent.aupdate_state(THREAD, EMPTY)),
    "update": lambda agent: agent.invoke(Command(update={"item": 1}), THREAD),
    "goto": lambda agent: agent.invoke(Command(goto="pay"), THREAD),
    "goto with a stale resume": lambda agent: agent.invoke(
        Command(goto="pay", resume={"0" * 32: True}), THREAD
    ),
    "a fork": lambda agent: agent.invoke(None, agent.get_state(THREAD).config),
    "going back": lambda agent: agent.invoke(None, agent.get_state(THREAD).parent_config),
}


@pytest.mark.parametrize("way_in", WAYS_IN.values(), ids=WAYS_IN)
def test_any_other_input_is_refused_with_the_open_requests(desk, way_in):
    paid = []
    agent = supervise(chain(ask=asks("Pay?"), pay=paid.append), name="g")
    agent.invoke(EMPTY, THREAD)

    with pytest.raises(ThreadPaused) as refusal:
        way_in(agent)

    assert [each.id for each in refusal.value.requests] == [each.id for each in desk.pending()]
    assert paid == []
    assert (desk.approve().delivery.state, len(paid)) == ("delivered", 1)


def test_refuse_holds_no_message(desk):
    chat = Chat(on_new_input="refuse")
    chat.say("Refund 80")

    with pytest.raises(ThreadPaused):
        chat.say("Any news?")

    assert desk.held_messages() == []


@both_modes
def test_withdraw_cancels_the_request_and_closes_the_open_calls(desk, mode):
    chat = Chat(mode, on_new_input="withdraw")
    chat.say("Refund 80 and 3")
    (request,) = desk.pending()

    with pytest.warns(DeskWarning, match="withdraws") as warned:
        result = chat.say("Never mind")

    assert warned[0].filename == __file__
    assert (desk.get(request).state, desk.get(request).reason) == ("cancelled", "withdrawn")
    statuses = {m.tool_call_id: m.status for m in result["messages"] if m.type == "tool"}
    assert statuses == {"80": "error", "3": "success" if chat.paid == [3] else "error"}
    assert chat.paid == ([3] if mode == "per_call" else [])
    with pytest.raises(AlreadyClosed):
        desk.approve(request)


def test_withdraw_lets_update_state_through(desk):
    agent = supervise(chain(ask=asks("Pay?")), name="g", on_new_input="withdraw")
    agent.invoke(EMPTY, THREAD)

    with pytest.warns(DeskWarning, match="withdraws"):
        agent.update_state(THREAD, EMPTY)

    assert [request.state for request in desk.requests] == ["cancelled"]


def test_an_approval_that_withdraw_leaves_stale_is_flagged(real):
    chat = Chat(on_new_input="withdraw")
    chat.say("Refund 80")
    request = real.vote(decision="approve")

    with pytest.warns(DeskWarning):
        chat.say("Never mind")
    real.work()

    delivery = real.get(request).delivery
    assert (delivery.state, delivery.is_flagged, chat.paid) == ("stale", True, [])


def test_an_in_memory_checkpointer_says_why_nothing_will_resume(real, monkeypatch):
    monkeypatch.setattr(
        "feedback.client.langgraph.own_runs.register_with_fake_desk", lambda *_: None
    )
    agent = supervise(chain(ask=asks("Pay?")), name="resumed-by-nobody")

    with pytest.warns(DeskWarning, match="keeps threads in memory"):
        agent.invoke(EMPTY, THREAD)

    assert "keeps threads in memory" in real.pending()[0].warnings[0]
