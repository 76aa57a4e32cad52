import asyncio
import inspect
import json
import threading
import time
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from feedback.client.documents import compact, same


class Suite:
    #: Seconds to wait for something that was sent to arrive.
    patience = 5.0

    def arrived[T](self, received: Callable[[], list[T]], count: int) -> list[T]:
        deadline = time.monotonic() + self.patience
        while len(found := received()) < count and time.monotonic() < deadline:
            time.sleep(0.01)
        assert len(found) >= count, f"{count} should have arrived, and {len(found)} did"
        return found


def finished[T](returned: T | Awaitable[T]) -> T:
    """As in the desk, every coroutine runs on one loop that lasts."""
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


def through_json(value: Any, what: str) -> Any:
    """The value as it comes back from storage, which must be as it went in."""
    try:
        stored = json.loads(compact(value))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"{what} must be JSON: {error}") from None
    assert same(stored, value), f"{what} must be JSON, with no tuples and only text as keys"
    return stored


def error_of(call: Callable[[], object]) -> Exception | None:
    try:
        finished(call())
    except Exception as error:
        return error
    return None
