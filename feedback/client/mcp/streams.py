"""The response to one HTTP request: a JSON reply, or server-sent events if more comes first."""

import asyncio
from collections.abc import Mapping

from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS
from mcp_types import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from feedback.client.documents import compact
from feedback.client.mcp.messages import Message, object_at

_KEEP_ALIVE_SECONDS = 15
_KEEP_ALIVE: Message = {}
_EVENT_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
}
#: The envelope has been checked, so these codes are a handler's own errors, which go with 200.
_HANDLERS_CODES = (PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS)


class Stream:
    def __init__(self, *, maps_errors_to_statuses: bool = False) -> None:
        self.is_open = True
        self.has_sent_a_result = False
        self._maps_errors = maps_errors_to_statuses
        self._messages: asyncio.Queue[Message | None] = asyncio.Queue()

    def put(self, message: Message) -> None:
        if self.is_open:
            self._messages.put_nowait(message)

    def end(self) -> None:
        self.is_open = False
        self._messages.put_nowait(None)

    async def serve(
        self, request: Request, send: Send, headers: Mapping[str, str], *, is_eager: bool = False
    ) -> None:
        """Returns when the stream has ended, or the client has hung up."""
        watching = asyncio.create_task(self._end_on_disconnect(request))
        try:
            first = _KEEP_ALIVE if is_eager else await self._next()
            if first and "method" not in first:
                body, status = compact(first), self._status_of(first)
                response = Response(body, status, headers, "application/json")
                await response(request.scope, request.receive, send)
            else:
                await self._send_events(first, send, {**_EVENT_HEADERS, **headers})
        finally:
            self.is_open = False
            watching.cancel()

    async def _end_on_disconnect(self, request: Request) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self.end()

    async def _next(self) -> Message | None:
        try:
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                message = await self._messages.get()
        except TimeoutError:
            return _KEEP_ALIVE
        self.has_sent_a_result |= "result" in (message or {})
        return message

    def _status_of(self, reply: Message) -> int:
        code = object_at(reply, "error").get("code", 0)
        is_mapped = self._maps_errors and code not in _HANDLERS_CODES
        return ERROR_CODE_HTTP_STATUS.get(code, 200) if is_mapped else 200

    async def _send_events(
        self, message: Message | None, send: Send, headers: Mapping[str, str]
    ) -> None:
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": encoded})
        while message is not None:
            event = f"event: message\ndata: {compact(message)}\n\n" if message else ":\n\n"
            await send({"type": "http.response.body", "body": event.encode(), "more_body": True})
            message = await self._next()
        await send({"type": "http.response.body", "body": b""})
