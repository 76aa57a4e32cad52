"""The suites for handlers, projections, buses and channels."""

import asyncio
import inspect
import json
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from typing import Any
from uuid import uuid4

import pytest

from feedback.client.documents import compact, same
from feedback.client.wire.entries import LogEntry
from feedback.client.wire.events import FeedbackEvent
from feedback.conformance import samples
from feedback.contracts import (
    Bus,
    Channel,
    FeedbackHandler,
    FeedbackHandlerResult,
    GiveUp,
    HandlerContext,
    Notification,
    Projection,
    TryLater,
)
from feedback.domain.topics import check_pattern

type Call = tuple[FeedbackEvent, HandlerContext]

type Signals = list[dict[str, Any]]

type ReceivedEntries = Callable[[str], list[LogEntry]]

type ReceivedTexts = Callable[[], list[str]]


class Suite:
    #: Seconds to wait for something that was sent to arrive.
    patience = 5.0

    def arrived[T](self, received: Callable[[], list[T]], count: int) -> list[T]:
        deadline = time.monotonic() + self.patience
        while len(found := received()) < count and time.monotonic() < deadline:
            time.sleep(0.01)
        assert len(found) >= count, f"{count} should have arrived, and {len(found)} did"
        return found


class HandlerSuite(Suite):
    """Give it the fixture `handler` and, if the handler does anything outside itself, `effects`."""

    @pytest.fixture
    def effects(self) -> Callable[[], Any]:
        """Returns what the handler has done so far, such as the tickets that it has opened."""
        return lambda: None

    @pytest.fixture
    def calls(self) -> list[Call]:
        """The arguments to try. Override this if the handler needs an `argument`, for example."""
        context = HandlerContext(id=uuid4(), project="default", project_id=uuid4(), handler="mine")
        return [(samples.event_of(s), replace(context, id=uuid4())) for s in samples.submissions()]

    def test_it_returns_a_result_for_any_event(
        self, handler: FeedbackHandler, calls: list[Call]
    ) -> None:
        for call in calls:
            _through_json(_result(handler, call).detail, "`detail`")

    def test_it_leaves_the_event_as_it_was(
        self, handler: FeedbackHandler, calls: list[Call]
    ) -> None:
        for feedback, context in calls:
            before = feedback.model_copy(deep=True)
            _result(handler, (feedback, context))
            assert feedback == before, "the event is a copy, so a change to it is lost"

    def test_a_second_try_does_the_work_no_second_time(
        self, handler: FeedbackHandler, calls: list[Call], effects: Callable[[], Any]
    ) -> None:
        for feedback, context in calls:
            first, done = _result(handler, (feedback, context)), deepcopy(effects())
            second = _result(handler, (feedback, replace(context, attempt=2)))
            assert effects() == done, "a try can be repeated: use `context.id` to notice"
            assert second.handled == first.handled, "a repeated try must say the same"

    def test_it_can_be_called_from_several_threads(
        self, handler: FeedbackHandler, calls: list[Call]
    ) -> None:
        with ThreadPoolExecutor(len(calls)) as pool:
            tries = [pool.submit(_result, handler, call) for call in calls]
        errors = [error for each in tries if (error := each.exception())]
        assert not errors, f"a worker calls a handler on several threads: {errors[0]!r}"


class ProjectionSuite(Suite):
    """Give it the fixture `projection` and, if that accepts none of the samples, `signals`."""

    @pytest.fixture
    def signals(self) -> Signals:
        return samples.signals()

    def test_it_has_a_name_and_gives_keys(self, projection: Projection, signals: Signals) -> None:
        assert isinstance(projection.name, str), "`name` must be text"
        assert projection.name, "`name` must not be empty"
        for signal in _accepted(projection, signals):
            assert isinstance(projection.key(signal), str), "`key` must return text"

    def test_its_states_are_json(self, projection: Projection, signals: Signals) -> None:
        states = _folded(projection, signals)
        assert None not in states.values(), "`fold` must return the next state"

    def test_it_changes_neither_state_nor_signal(
        self, projection: Projection, signals: Signals
    ) -> None:
        states: dict[str, Any] = {}
        for signal in _accepted(projection, signals):
            key = projection.key(signal)
            given = states.get(key), signal
            before = deepcopy(given)
            states[key] = projection.fold(*given)
            assert given == before, "`fold` must return a new state, and change nothing"

    def test_a_rebuild_ends_in_the_same_states(
        self, projection: Projection, signals: Signals
    ) -> None:
        first, again = _folded(projection, signals), _folded(projection, signals)
        assert first == again, "`fold` must not use the clock, chance or a memory of its own"

    def test_one_key_does_not_depend_on_another(
        self, projection: Projection, signals: Signals
    ) -> None:
        accepted = _accepted(projection, signals)
        for key, state in _folded(projection, signals).items():
            alone = _folded(projection, [s for s in accepted if projection.key(s) == key])
            assert alone == {key: state}, "all that `fold` remembers must be in the state"


class BusSuite(Suite):
    """Give it three fixtures.

    `bus`; `received`, a function from a project (`one` or `two`) to all the entries that its
    subscriber has had so far; and `broken_bus`, one that cannot hand an entry over.
    """

    def test_entries_arrive_whole_once_and_in_order(
        self, bus: Bus, received: ReceivedEntries
    ) -> None:
        sent = samples.entries(40)
        for entry in sent:
            _finished(bus.publish("one", entry.model_copy(deep=True)))
        arrived = self.arrived(lambda: received("one"), len(sent))
        positions = [entry.position for entry in arrived]
        assert positions == [entry.position for entry in sent], "each must arrive once, in order"
        assert arrived == sent, "an entry must arrive as it was sent"

    def test_a_repeat_is_harmless(self, bus: Bus, received: ReceivedEntries) -> None:
        first, second = samples.entries(2)
        for entry in (first, first, second):
            error = _error_of(partial(bus.publish, "one", entry))
            assert error is None, f"an entry can be published twice: {error!r}"
        self.arrived(lambda: [entry for entry in received("one") if entry == second], 1)

    def test_projects_are_kept_apart(self, bus: Bus, received: ReceivedEntries) -> None:
        sent = {project: samples.entries(1) for project in ("one", "two")}
        for project, (entry,) in sent.items():
            _finished(bus.publish(project, entry))
        for project, entries in sent.items():
            arrived = self.arrived(partial(received, project), 1)
            assert arrived == entries, "positions count for each project, so keep them apart"

    def test_it_raises_when_it_cannot_publish(self, broken_bus: Bus) -> None:
        error = _error_of(lambda: broken_bus.publish("one", samples.entries(1)[0]))
        assert error is not None, "it must raise, or the desk takes the entry for published"


class ChannelSuite(Suite):
    """Give it three fixtures.

    `channel`; `received`, a function that returns the text of each message that has arrived so
    far; and `broken_channel`, one whose service is down.
    """

    @pytest.fixture
    def address(self) -> dict[str, str]:
        """The `project` and `to` of each notification, if the channel needs particular ones."""
        return {}

    @pytest.fixture
    def notification(self, address: dict[str, str]) -> Notification:
        return Notification(
            id=uuid4(),
            project=address.get("project", "default"),
            to=address.get("to"),
            title="New feedback: correction",
            text="correction from human on message x1",
            url=f"https://desk.example.com/feedback/{uuid4()}/",
            entry=samples.entries(1)[0],
        )

    def test_it_has_a_label_and_topics(self, channel: Channel) -> None:
        assert isinstance(channel.label, str), "`label` must be text"
        assert isinstance(channel.topics, list | tuple), "`topics` must be a list of patterns"
        for pattern in channel.topics:
            error = _error_of(partial(check_pattern, pattern))
            assert error is None, f"each of `topics` {error}"

    def test_a_message_leads_to_the_console(
        self, channel: Channel, received: ReceivedTexts, notification: Notification
    ) -> None:
        _finished(channel.send(notification))
        assert notification.url in self.arrived(received, 1)[0], "a message must hold the `url`"

    def test_it_can_send_a_test(
        self, channel: Channel, received: ReceivedTexts, notification: Notification
    ) -> None:
        error = _error_of(lambda: channel.send(replace(notification, entry=None)))
        assert error is None, f"a test has no entry: {error!r}"
        self.arrived(received, 1)

    def test_it_takes_any_text(
        self, channel: Channel, received: ReceivedTexts, notification: Notification
    ) -> None:
        entry = samples.entries(len(samples.submissions()))[-1]
        awkward = replace(notification, text=samples.AWKWARD_TEXT * 30, entry=entry)
        error = _error_of(lambda: channel.send(awkward))
        assert error is None, f"`text` is in users' words, and can hold anything: {error!r}"
        self.arrived(received, 1)

    def test_a_repeat_is_harmless(self, channel: Channel, notification: Notification) -> None:
        for _ in range(2):
            error = _error_of(lambda: channel.send(notification))
            assert error is None, f"a notification can be sent twice: {error!r}"

    def test_it_says_why_it_could_not_send(
        self, broken_channel: Channel, notification: Notification
    ) -> None:
        error = _error_of(lambda: broken_channel.send(notification))
        assert isinstance(error, TryLater | GiveUp), f"raise TryLater or GiveUp, not {error!r}"
        assert str(error), "say the cause and the cure, which an admin will read"


def _finished[T](returned: T | Awaitable[T]) -> T:
    """Awaits a result if need be. As in the desk, all coroutines run on one long-lived loop."""
    if not inspect.isawaitable(returned):
        return returned

    async def awaited() -> Any:
        return await returned

    result: T = asyncio.run_coroutine_threadsafe(awaited(), _loop()).result()
    return result


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _through_json(value: Any, what: str) -> Any:
    """The value after a trip through JSON, which must not change it."""
    try:
        stored = json.loads(compact(value))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"{what} must be JSON: {error}") from None
    assert same(stored, value), f"{what} must be JSON, with no tuples and only text as keys"
    return stored


def _error_of(call: Callable[[], object]) -> Exception | None:
    try:
        _finished(call())
    except Exception as error:
        return error
    return None


def _result(handler: FeedbackHandler, call: Call) -> FeedbackHandlerResult:
    result = _finished(handler.handle(*call))
    assert isinstance(result, FeedbackHandlerResult), "it must return a FeedbackHandlerResult"
    assert isinstance(result.handled, bool), "`handled` must be True or False"
    return result


def _accepted(projection: Projection, signals: Signals) -> Signals:
    accepted = [signal for signal in deepcopy(signals) if projection.accepts(signal)]
    assert accepted, "it accepts none of the signals: give the suite a `signals` fixture"
    return accepted


def _folded(projection: Projection, signals: Signals) -> dict[str, Any]:
    """Each state is stored and read back between two signals, as in the desk."""
    states: dict[str, Any] = {}
    for signal in _accepted(projection, signals):
        key = projection.key(signal)
        states[key] = _through_json(projection.fold(states.get(key), signal), "A state")
    return states
