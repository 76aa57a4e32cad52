"""`stream` and `subscribe`."""

import asyncio
from contextlib import contextmanager

import pytest

from feedback.client import (
    Conflict,
    FeedbackManager,
    Invalid,
    Misconfigured,
    Unavailable,
    subscriptions,
)
from feedback.client import SyncFeedbackManager as Manager
from feedback.client.concurrency import background_loop, on_loop
from feedback.client.errors import Unauthorized
from tests.support.processes import free_port
from tests.support.samples import event
from tests.support.waits import eventually


def submit(count, start=0):
    return Manager().submit_many(event(payload={"n": n}) for n in range(start, start + count))


def numbers(entries):
    return [entry.data["payload"]["n"] for entry in entries]


@contextmanager
def subscribed(kind, handler):
    with background_loop() as loop:

        def finished(result):
            return on_loop(loop, result) if kind is FeedbackManager else result

        manager = kind()
        yield finished(manager.subscribe(handler, "feedback.received"))
        finished(manager.close())


def test_a_stream_gives_what_is_after_its_cursor_and_on_its_topics(desk):
    first, _, _ = submit(3)
    Manager().cancel(first, reason="Twice")

    *received, cancelled = Manager().stream(["feedback.*", "*.received"], timeout=0)

    assert numbers(received) == [0, 1, 2]
    assert (cancelled.type, cancelled.about) == ("feedback.cancelled", first)
    assert cancelled.data["reason"] == "Twice"
    later = Manager().stream("feedback.received", after=received[0].position, timeout=0)
    assert list(later) == received[1:]
    assert list(Manager().stream("request.>", timeout=0.05)) == []


def test_a_request_is_told_of_in_the_same_order(desk):
    Manager().ask("Go?", None, timeout=0)
    request = desk.approve()

    entries = list(Manager().stream(["feedback.*", "request.filed", "*.decided"], timeout=0))

    only_a_desk_has = {"feedback.acknowledged", "feedback.captured"}
    told = [entry.type.partition(".")[2] for entry in entries if entry.type not in only_a_desk_has]
    assert told == ["received", "filed", "decided", "handled", "resolved"]
    assert {entry.about for entry in entries} == {request.feedback_id}


def test_a_stream_from_now_waits_for_what_comes_next(desk):
    submit(1)
    entries = Manager().stream(after="now")
    submit(1, start=1)

    assert numbers([next(entries)]) == [1]


def test_a_bad_cursor_or_topic_is_refused(desk):
    with pytest.raises(Invalid, match=r"topic\.0"):
        Manager().stream("Feedback.**")
    with pytest.raises(Invalid, match="after"):
        Manager().subscribe(print, after=-1)
    with pytest.raises(Conflict, match="restored from a backup"):
        next(Manager().stream(after=10**6))
    with pytest.raises(Misconfigured, match="async handler"):
        Manager().subscribe(asyncio.sleep)


def test_a_handler_that_raises_gets_the_entry_again_and_ends_with_its_manager(desk, caplog):
    seen = []

    def handle(entry):
        seen.append(entry)
        assert len(seen) != 1, "The handler's own bug"

    with Manager() as manager:
        subscription = manager.subscribe(handle, "feedback.received")
        submit(2)
        eventually(lambda: len(seen) == 3)
    submit(1, start=2)

    assert "The handler's own bug" in caplog.text
    assert (subscription.is_active, subscription.error) == (False, None)
    rest = Manager().stream("feedback.received", after=subscription.position, timeout=0)
    assert (numbers(seen), numbers(rest)) == ([0, 0, 1], [2])


@pytest.mark.parametrize("kind", [Manager, FeedbackManager])
def test_a_handler_that_keeps_raising_is_shown_and_skips_nothing(desk, kind, caplog):
    handled, broken_on = [], {1}

    def handle(entry):
        (number,) = numbers([entry])
        if number in broken_on:
            raise OSError("The handler's database is down")
        handled.append(number)

    with subscribed(kind, handle) as subscription:
        submit(3)
        failure = eventually(lambda: (f := subscription.failure) and f.tries > 2 and f)
        assert (handled, numbers([failure.entry]), type(failure.error)) == ([0], [1], OSError)
        assert subscription.position < failure.entry.position
        broken_on.clear()
        eventually(lambda: len(handled) == 3)

    assert (handled, subscription.failure) == ([0, 1, 2], None)
    assert (caplog.text.count("Traceback"), "(try 2)" in caplog.text) == (1, True)


@pytest.mark.parametrize("kind", [Manager, FeedbackManager])
def test_closing_between_tries_leaves_the_entry_to_the_next_subscription(desk, kind, monkeypatch):
    monkeypatch.setattr(subscriptions, "FIRST_RETRY_SECONDS", 3600)
    submit(1)

    with subscribed(kind, lambda entry: 1 / 0) as subscription:
        eventually(lambda: subscription.failure)

    rest = Manager().stream("feedback.received", after=subscription.position, timeout=0)
    assert (numbers(rest), subscription.failure.tries) == ([0], 1)


def test_a_coroutine_that_nothing_awaits_does_not_count_as_handled(desk):
    submit(1)

    with subscribed(Manager, lambda entry: asyncio.sleep(0)) as subscription:
        failure = eventually(lambda: subscription.failure)

    assert (subscription.position, type(failure.error)) == (0, Misconfigured)


def test_a_handler_can_cancel_its_own_subscription(desk):
    seen = []
    subscription = Manager().subscribe(lambda e: (seen.append(e), subscription.cancel()))
    submit(3)

    eventually(lambda: not subscription.is_active)
    subscription.cancel()

    assert (numbers(seen), subscription.position) == ([0], seen[0].position)


def test_async_code_streams_and_subscribes(desk):
    async def follow():
        heard = asyncio.Queue()
        async with FeedbackManager() as manager:
            await manager.submit(**event(payload={"n": 0}))
            subscription = await manager.subscribe(heard.put, "feedback.*", after="now")
            await manager.submit(**event(payload={"n": 1}))
            entry = await heard.get()
            streamed = [each async for each in manager.stream("feedback.*", timeout=0)]
        assert not subscription.is_active
        assert asyncio.all_tasks() == {asyncio.current_task()}
        return numbers([entry]), numbers(streamed)

    assert asyncio.run(follow()) == ([1], [0, 1])


def test_a_stream_that_could_not_catch_up_says_so():
    with pytest.raises(Unavailable):
        list(Manager(f"http://127.0.0.1:{free_port()}", "fdk_key").stream(timeout=0))


def test_a_wrong_key_ends_a_subscription(served):
    subscription = Manager(served.url, "fdk_wrong").subscribe(print)

    eventually(lambda: not subscription.is_active)

    assert isinstance(subscription.error, Unauthorized)
