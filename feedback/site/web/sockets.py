"""WebSocket routes, and the socket that follows the log.

That socket calls `GET /log` again and again for its listener. So the two check and show the same
things, a revoked key is noticed at the next call, and an idle socket holds no thread and no
database connection.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from a2wsgi import WSGIMiddleware
from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path
from django.utils.module_loading import import_string

from feedback.client.documents import compact
from feedback.client.wire import limits
from feedback.site.web.gateway import CallerLeft, Gateway, Message, Receive, Send
from feedback.site.web.handlers import ApiHandler

#: A socket that has to end is closed with this plus the HTTP status: 4401 for a revoked key.
CLOSE_CODE_BASE = 4000
_PASSING_FAILURES = {HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE}
# Lets a busy log's entries gather, so that one call finds several.
_PAUSE_AT_THE_END_SECONDS = 0.02

_handler: Any = ApiHandler()
# The socket has its own threads, so listeners that are catching up keep no writer waiting.
_api = Gateway(WSGIMiddleware(_handler, workers=2), lambda _: 0)


_changes = import_string("reviews.console.consumers.Changes")


@dataclass
class _Reply:
    status: int = 0
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    body: bytes = b""

    async def take(self, message: Message) -> None:
        self.status = message.get("status", self.status)
        self.headers = message.get("headers", self.headers)
        self.body += message.get("body", b"")


async def _relay_log(scope: Message, receive: Receive, send: Send) -> None:
    await receive()
    gone = asyncio.create_task(_until_closed(receive))
    try:
        # An OSError is how ASGI says that the listener has closed.
        with suppress(CallerLeft, OSError):
            await _Relay(scope, send, gone).run()
    finally:
        gone.cancel()


async def _until_closed(receive: Receive) -> Message:
    """Listeners only listen, so whatever one says is dropped unread."""
    while (await receive())["type"] != "websocket.disconnect":
        pass
    return {"type": "http.disconnect"}


class _Relay:
    def __init__(self, scope: Message, send: Send, gone: asyncio.Task[Message]) -> None:
        self._scope, self._send, self._gone = scope, send, gone

    async def run(self) -> None:
        reply = await self._get(wait=0)
        if reply.status != HTTPStatus.OK:
            await self._refuse(reply)
            return
        await self._send({"type": "websocket.accept"})
        while reply.status == HTTPStatus.OK:
            page = json.loads(reply.body)
            for entry in page["items"]:
                await self._say("websocket.send", text=compact(entry))
            await asyncio.sleep(0 if page["next_cursor"] else _PAUSE_AT_THE_END_SECONDS)
            reply = await self._page_after(page["position"])
        reason = json.loads(reply.body)["title"]
        await self._say("websocket.close", code=CLOSE_CODE_BASE + reply.status, reason=reason)

    async def _page_after(self, position: int) -> _Reply:
        while True:
            reply = await self._get(after=position, wait=limits.MAX_WAIT_SECONDS)
            if reply.status not in _PASSING_FAILURES:
                return reply
            await asyncio.wait([self._gone], timeout=1)

    async def _refuse(self, reply: _Reply) -> None:
        """The handshake fails with the route's own status and problem document."""
        headers = [(name, value) for name, value in reply.headers if name != b"content-length"]
        await self._say("websocket.http.response.start", status=reply.status, headers=headers)
        await self._say("websocket.http.response.body", body=reply.body)

    async def _say(self, kind: str, **message: Any) -> None:
        if self._gone.done():
            raise CallerLeft
        await self._send({"type": kind, **message})

    async def _get(self, **overrides: int) -> _Reply:
        """Of a parameter that is given twice, the route reads the last."""
        query = self._scope["query_string"] + b"&" + urlencode(overrides).encode()
        scope = {**self._scope, "type": "http", "method": "GET", "query_string": query}
        scope |= {"http_version": "1.1", "scheme": self._scope["scheme"].replace("ws", "http")}
        reply, unread = _Reply(), [{"type": "http.request"}]

        async def receive() -> Message:
            return unread.pop() if unread else await asyncio.shield(self._gone)

        await _api(scope, receive, reply.take)
        if self._gone.done():
            raise CallerLeft
        return reply


application = URLRouter(
    [
        path("ws/projects/<slug:project>/", _changes.as_asgi()),
        path("api/v1/log", _relay_log),  # type: ignore[arg-type]
        re_path("", WebsocketDenier.as_asgi()),
    ]
)
