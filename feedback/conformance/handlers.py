from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from typing import Any
from uuid import uuid4

import pytest

from feedback.client.wire.events import FeedbackEvent
from feedback.conformance import samples
from feedback.conformance.support import Suite, finished, through_json
from feedback.contracts import FeedbackHandler, FeedbackHandlerResult, HandlerContext

type Call = tuple[FeedbackEvent, HandlerContext]


class HandlerSuite(Suite):
    """Give it the fixture `handler` and, if the handler does anything outside itself, `effects`."""

    @pytest.fixture
    def effects(self) -> Callable[[], Any]:
        """Returns what the handler has done so far, such as the tickets that it has opened."""
        return lambda: None

    @pytest.fixture
    def calls(self) -> list[Call]:
        """The arguments to try. Replace them if the handler needs an `argument`, say."""
        context = HandlerContext(id=uuid4(), project="default", project_id=uuid4(), handler="mine")
        return [(samples.event_of(s), replace(context, id=uuid4())) for s in samples.submissions()]

    def test_it_returns_a_result_for_any_event(
        self, handler: FeedbackHandler, calls: list[Call]
    ) -> None:
        for call in calls:
            through_json(_result(handler, call).detail, "`detail`")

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


def _result(handler: FeedbackHandler, call: Call) -> FeedbackHandlerResult:
    result = finished(handler.handle(*call))
    assert isinstance(result, FeedbackHandlerResult), "it must return a FeedbackHandlerResult"
    assert isinstance(result.handled, bool), "`handled` must be True or False"
    return result
