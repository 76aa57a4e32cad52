"""Calling users' code from a job: sync or async, and for a limited time."""

import asyncio
import inspect
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any

from django.conf import settings
from django.db import close_old_connections, connection

from feedback.contracts import TryLater

#: Python cannot stop a thread. With this many left hanging, an extension is not called again.
MOST_STUCK = 10

_stuck: defaultdict[str, dict[Hashable, Future[Any]]] = defaultdict(dict)
_loops: dict[str, asyncio.AbstractEventLoop] = {}
_lock = threading.Lock()


def call[T](owner: str, work: Hashable, function: Callable[[], T]) -> T:
    """Call on another thread, and stop waiting at the limit, so that a hang frees its lane."""
    _check_not_stuck(owner, work)
    close_old_connections()  # A call that hangs must not keep one from the pool.
    outcome: Future[T] = Future()
    threading.Thread(target=_settle, args=(outcome, function), name=owner, daemon=True).start()
    if not wait([outcome], settings.HANDLER_TIMEOUT).done:
        with _lock:
            _stuck[owner][work] = outcome
        raise _too_slow()
    return outcome.result()


def awaited[T](owner: str, returned: T | Awaitable[T]) -> T:
    """The result of a sync or async function. A coroutine is cancelled at the time limit."""
    if not inspect.isawaitable(returned):
        return returned
    outcome = asyncio.run_coroutine_threadsafe(_sparing_the_loop(returned), _loop_of(owner))
    if not wait([outcome], settings.HANDLER_TIMEOUT).done:
        outcome.cancel()
        raise _too_slow()
    result: T = outcome.result()
    return result


async def _sparing_the_loop[T](awaitable: Awaitable[T]) -> T:
    try:
        return await awaitable
    except (SystemExit, KeyboardInterrupt) as error:  # These would end the loop.
        raise RuntimeError(f"it raised {type(error).__name__}") from None


def _settle[T](outcome: Future[T], function: Callable[[], T]) -> None:
    try:
        outcome.set_result(function())
    except Exception as error:
        outcome.set_exception(error)
    except BaseException as error:
        outcome.set_exception(RuntimeError(f"it raised {type(error).__name__}"))
    finally:
        connection.close()


def _check_not_stuck(owner: str, work: Hashable) -> None:
    with _lock:
        stuck = _stuck[owner] = {
            key: left for key, left in _stuck[owner].items() if not left.done()
        }
    cure = "Give it a timeout of its own, and restart the worker."
    if work in stuck:
        raise TryLater(f"Its last try has still not returned. {cure}")
    if len(stuck) >= MOST_STUCK:
        raise TryLater(f"{len(stuck)} earlier calls have still not returned. {cure}")


def _too_slow() -> TryLater:
    return TryLater(
        f"It did not finish within {settings.HANDLER_TIMEOUT:g} seconds. "
        "Make it quicker, or raise FEEDBACK_HANDLER_TIMEOUT."
    )


def _loop_of(owner: str) -> asyncio.AbstractEventLoop:
    """Each owner has its own loop, since a coroutine may block it.

    The loop lasts as long as the process, because async clients bind to the first loop they use.
    """
    with _lock:
        if owner not in _loops:
            loop = _loops[owner] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=f"{owner}-loop", daemon=True).start()
        return _loops[owner]
