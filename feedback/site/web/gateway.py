"""The async front of the sync views: it bounds bodies, and does callers' waiting for them.

Neither a slow upload nor a long wait holds a thread or a database connection.
"""

import asyncio
import json
import logging
import random
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from channels.layers import get_channel_layer

from feedback.access.api import REPEATED_CALL
from feedback.client.errors import TooLarge
from feedback.client.wire import limits
from feedback.site.api.problems import CONTENT_TYPE
from feedback.work.live import WAIT_HEADER

logger = logging.getLogger(__name__)

type Message = MutableMapping[str, Any]
type Receive = Callable[[], Awaitable[Message]]
type Send = Callable[[Message], Awaitable[None]]
type Application = Callable[[Any, Any, Any], Awaitable[None]]

# A wait calls its view again after this long, since an announcement can be lost, as when another
# process shares no channel layer with this one.
_LOOK_AGAIN_SECONDS = 2.0
# A limit over all waits. Hundreds that each polled every two seconds would starve other calls.
_MOST_IDLE_LOOKS_PER_SECOND = 20
# Fewer than the views have threads, so a new call never queues behind many woken waits.
_MOST_LOOKS_AT_ONCE = 2
_LAYER_PATIENCE_SECONDS = 1.0
# A busy log has news all the time, and most of it may be of no interest to the caller.
_LEAST_SECONDS_BETWEEN_NEWS = 0.05

_waits: set[asyncio.Event] = set()
_stopping = asyncio.Event()


class CallerLeft(Exception):
    pass


def end_waits() -> None:
    """Have each waiting caller answered with how things stand, before the server stops."""
    _stopping.set()
    for heard in _waits:
        heard.set()


async def read_body(scope: Message, receive: Receive, limit: int) -> bytes:
    too_large = TooLarge(f"body: may take at most {limit} bytes.")
    declared = dict(scope["headers"]).get(b"content-length", b"")
    if declared.isdigit() and int(declared) > limit:
        raise too_large
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise CallerLeft
        body += message.get("body", b"")
        if len(body) > limit:
            raise too_large
        if not message.get("more_body"):
            return bytes(body)


class Gateway:
    def __init__(self, views: Application, body_limit: Callable[[str], int]) -> None:
        self._views = views
        self._body_limit = body_limit
        self._turn_to_look = asyncio.Semaphore(_MOST_LOOKS_AT_ONCE)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        try:
            body = await read_body(scope, receive, self._body_limit(scope["path"]))
            await self._respond(_with_length(scope, len(body)), body, receive, send)
        except TooLarge as error:
            headers = [(b"content-type", CONTENT_TYPE.encode())]
            await send({"type": "http.response.start", "status": error.status, "headers": headers})
            await send(
                {"type": "http.response.body", "body": json.dumps(error.as_problem()).encode()}
            )
        except CallerLeft:
            return

    async def _respond(self, scope: Message, body: bytes, receive: Receive, send: Send) -> None:
        wait = await self._call(scope, body, send, may_wait=True)
        if wait is None:
            return
        group, seconds = wait.split()
        clock = asyncio.get_running_loop().time
        deadline = clock() + min(float(seconds), limits.MAX_WAIT_SECONDS)
        scope = {**scope, REPEATED_CALL: True}
        # The view is called again at once: the news may have come before we were listening.
        async with _listening(group, receive) as news:
            while await self._look_again(scope, body, send, may_wait=clock() < deadline):
                await news(min(deadline - clock(), _seconds_without_news()))

    async def _look_again(self, scope: Message, body: bytes, send: Send, *, may_wait: bool) -> bool:
        """Send the reply after releasing the semaphore, which a slow reader must not hold."""
        reply: asyncio.Queue[Message] = asyncio.Queue()
        async with self._turn_to_look:
            wait = await self._call(scope, body, reply.put, may_wait=may_wait)
        while not reply.empty():
            await send(reply.get_nowait())
        return wait is not None

    async def _call(self, scope: Message, body: bytes, send: Send, *, may_wait: bool) -> str | None:
        """Pass on a view's reply or, if it asks to wait, drop it and return what to wait for."""
        wait = None

        async def replay_body() -> Message:
            return {"type": "http.request", "body": body, "more_body": False}

        async def forward(message: Message) -> None:
            nonlocal wait
            if message["type"] == "http.response.start":
                asked = dict(message["headers"]).get(WAIT_HEADER.encode())
                wait = asked.decode() if asked and may_wait and not _stopping.is_set() else None
                message["headers"] = [h for h in message["headers"] if h[0] != WAIT_HEADER.encode()]
            if wait is None:
                await send(message)

        await self._views(scope, replay_body, forward)
        return wait


def _seconds_without_news() -> float:
    """How long to wait before polling. It is random, so that waits do not poll in step."""
    crowded = len(_waits) / _MOST_IDLE_LOOKS_PER_SECOND * random.uniform(0.5, 1.5)  # noqa: S311
    return max(_LOOK_AGAIN_SECONDS, crowded)


def _with_length(scope: Message, length: int) -> Message:
    """Django reads no body without a length, and a chunked upload has none."""
    framing = {b"content-length", b"transfer-encoding"}
    headers = [header for header in scope["headers"] if header[0] not in framing]
    return {**scope, "headers": [*headers, (b"content-length", b"%d" % length)]}


@asynccontextmanager
async def _listening(
    group: str, receive: Receive
) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """Gives a function that sleeps until there is news, and raises if the caller has hung up."""
    heard, subscribed = asyncio.Event(), asyncio.Event()
    listener = asyncio.create_task(_listen(group, subscribed, heard))
    hang_up = asyncio.ensure_future(receive())
    hang_up.add_done_callback(lambda _: heard.set())
    _waits.add(heard)
    clock, quiet_until = asyncio.get_running_loop().time, 0.0

    async def news(seconds: float) -> None:
        nonlocal quiet_until
        with suppress(TimeoutError):
            await asyncio.wait_for(heard.wait(), seconds)
            await asyncio.sleep(quiet_until - clock())
            quiet_until = clock() + _LEAST_SECONDS_BETWEEN_NEWS
        heard.clear()
        if hang_up.done():
            raise CallerLeft

    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(subscribed.wait(), _LAYER_PATIENCE_SECONDS)
        yield news
    finally:
        _waits.discard(heard)
        listener.cancel()
        hang_up.cancel()


async def _listen(group: str, subscribed: asyncio.Event, heard: asyncio.Event) -> None:
    layer = get_channel_layer()
    try:
        channel = await layer.new_channel()
        await layer.group_add(group, channel)
        try:
            subscribed.set()
            while True:
                await layer.receive(channel)
                heard.set()
        finally:
            await layer.group_discard(group, channel)
    except Exception as error:
        logger.warning("A wait falls back on polling, as the channel layer failed: %s", error)
