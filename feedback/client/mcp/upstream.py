"""One connection to the server behind the gateway: a process of its own, or a URL."""

import asyncio
import itertools
import logging
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.inbound import (
    MCP_METHOD_HEADER,
    MCP_NAME_HEADER,
    MCP_PROTOCOL_VERSION_HEADER,
    NAME_BEARING_METHODS,
    encode_header_value,
)
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import (
    CONNECTION_CLOSED,
    METHOD_NOT_FOUND,
    PROTOCOL_VERSION_META_KEY,
    jsonrpc_message_adapter,
)

from feedback.client.errors import describe_error
from feedback.client.mcp.messages import (
    CANCELLED,
    LISTEN,
    PROGRESS,
    Message,
    Outlet,
    as_message,
    error,
    is_modern,
    meta_of,
    notification,
    object_at,
    reply_to,
    with_meta,
    with_params,
)

logger = logging.getLogger(__name__)

_SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
_NAMED_BY = {
    **NAME_BEARING_METHODS,
    **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId"),
}


@dataclass(frozen=True)
class Command:
    words: Sequence[str]

    @property
    def identity(self) -> Any:
        """The same command may reach other files when it is run in another folder."""
        return [*self.words, str(Path.cwd())]

    def connect(self) -> AbstractAsyncContextManager[Any]:
        program, *arguments = self.words
        return stdio_client(
            StdioServerParameters(command=program, args=arguments, env=_servers_environment())
        )


def _servers_environment() -> dict[str, str]:
    """The gateway's environment, less the desk's settings and any other copy of its key."""
    key = os.environ.get("FEEDBACK_API_KEY", "").strip()
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("FEEDBACK_") and not (key and key in value)
    }


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: Mapping[str, str] = field(repr=False)

    @property
    def identity(self) -> Any:
        """The same address may reach another account when it is sent other credentials."""
        return [self.url, dict(self.headers)]

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Any]:
        # How long a call may take, and how large its result may be, is for the client to say.
        http = httpx2.AsyncClient(
            headers=dict(self.headers),
            timeout=httpx2.Timeout(30, read=None),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_log_refusal]},
        )
        transport = streamable_http_client(
            self.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        async with http, transport as streams:
            yield streams


async def _log_refusal(response: httpx2.Response) -> None:
    """The transport's own error leaves out the status. The protocol itself uses 400 and 404."""
    status = response.status_code
    if response.request.method == "POST" and response.is_error and status not in {400, 404}:
        cure = "Check the credentials in --header." if status in {401, 403} else "Check --url."
        logger.warning("The MCP server answered %d %s. %s", status, response.reason_phrase, cure)


@dataclass
class _Exchange:
    method: str
    #: The id and the progress token, as the client knows them.
    clients_id: Any
    clients_token: Any
    #: Takes what the server sends about this request. The gateway's own requests have none.
    send: Outlet | None
    reply: "asyncio.Future[Message | None]"


class Upstream:
    """Gives each request an id of its own, since the gateway asks the server things too.

    `send_unrelated` takes the server's messages that belong to no request. It is None for a
    connection that several clients share, on which such a message has no known owner.
    """

    def __init__(self, server: Command | Endpoint, send_unrelated: Outlet | None) -> None:
        self.server = server
        #: Gets the reason, once the connection has ended.
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        #: Counts the times that the server has said that its tools changed.
        self.tool_changes = 0
        self._send_unrelated = send_unrelated
        self._is_shared = send_unrelated is None
        self._ids = itertools.count(1)
        self._exchanges: dict[int, _Exchange] = {}
        self._outbox: asyncio.Queue[SessionMessage] = asyncio.Queue()
        self._agreed_version: Any = None
        self._connection = asyncio.create_task(self._stay_connected())

    async def request(
        self, request: Message, send: Outlet | None = None, headers: Mapping[str, str] | None = None
    ) -> Message | None:
        """The server's reply, or None if the server ended a subscription without one."""
        if self.ended.done():
            return error(CONNECTION_CLOSED, self.ended.result())
        number, params = next(self._ids), request.get("params")
        token = meta_of(params).get("progressToken")
        if self._is_shared and token is not None:  # Two clients may have chosen the same token.
            request = request | {"params": with_meta(params or {}, {"progressToken": number})}
        reply: asyncio.Future[Message | None] = asyncio.get_running_loop().create_future()
        self._exchanges[number] = _Exchange(
            request["method"], request.get("id"), token, send, reply
        )
        try:
            self.send(request | {"jsonrpc": "2.0", "id": number}, headers)
            return await reply
        except asyncio.CancelledError as cancellation:
            if request["method"] != "initialize":
                reason = {"reason": cancellation.args[0]} if cancellation.args else {}
                self.send(notification(CANCELLED, requestId=number, **reason))
            raise
        finally:
            self._exchanges.pop(number, None)

    def send(self, message: Message, headers: Mapping[str, str] | None = None) -> None:
        metadata = ClientMessageMetadata(headers={**(headers or {}), **self._headers_for(message)})
        parsed = jsonrpc_message_adapter.validate_python(message)
        self._outbox.put_nowait(SessionMessage(parsed, metadata))

    async def close(self) -> None:
        self._end("The gateway has closed its connection to the MCP server.")
        await asyncio.wait([self._connection])

    def _headers_for(self, message: Message) -> dict[str, str]:
        method, params = message.get("method"), object_at(message, "params")
        headers = {MCP_PROTOCOL_VERSION_HEADER: self._agreed_version}
        if method == "initialize":
            return {}
        if is_modern(params):
            headers = {
                MCP_PROTOCOL_VERSION_HEADER: meta_of(params)[PROTOCOL_VERSION_META_KEY],
                MCP_METHOD_HEADER: method,
                MCP_NAME_HEADER: params.get(_NAMED_BY[method]) if method in _NAMED_BY else None,
            }
        return {k: encode_header_value(v) for k, v in headers.items() if isinstance(v, str)}

    async def _stay_connected(self) -> None:
        try:
            async with self.server.connect() as (reading, writing):
                pumps = [asyncio.create_task(self._read(reading))]
                pumps.append(asyncio.create_task(self._write(writing)))
                ends: list[asyncio.Future[Any]] = [*pumps, self.ended]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
                self._end("The MCP server behind the gateway has stopped.")
                for pump in pumps:
                    pump.cancel()
                await asyncio.gather(*pumps, return_exceptions=True)
        except Exception as failure:
            self._end(f"The gateway cannot reach its MCP server: {describe_error(failure)}")

    def _end(self, reason: str) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)
        for number in list(self._exchanges):
            self._resolve(number, error(CONNECTION_CLOSED, reason))

    async def _write(self, writing: Any) -> None:
        while True:
            await writing.send(await self._outbox.get())

    async def _read(self, reading: Any) -> None:
        async for item in reading:
            if isinstance(item, Exception):  # The transport has logged the line that was not JSON.
                continue
            if getattr(item.metadata, "error_type", None) is SessionNotFoundError:
                self._end("The MCP server has ended its session with the gateway.")
                return
            message = as_message(item.message)
            if "method" in message:
                self._take(message)
            else:
                self._take_reply(message)

    def _take_reply(self, reply: Message) -> None:
        exchange, result = self._exchanges.get(reply["id"]), object_at(reply, "result")
        if exchange is None:
            if reply["id"] is None and self._send_unrelated:
                self._send_unrelated(reply)
            return
        if exchange.method == "initialize":
            self._agreed_version = result.get("protocolVersion")
        if _SUBSCRIPTION_ID in meta_of(result):
            reply = reply | {"result": with_meta(result, {_SUBSCRIPTION_ID: exchange.clients_id})}
        self._resolve(reply["id"], reply)

    def _resolve(self, number: int, reply: Message | None) -> None:
        if not (future := self._exchanges.pop(number).reply).done():
            future.set_result(reply)

    def _take(self, message: Message) -> None:
        """Route a notification or a request of the server's own."""
        method, params = message["method"], object_at(message, "params")
        self.tool_changes += method == "notifications/tools/list_changed"
        if _SUBSCRIPTION_ID in meta_of(params) and method != CANCELLED:
            if (owner := self._with_id(meta_of(params)[_SUBSCRIPTION_ID])) and owner.send:
                params = with_meta(params, {_SUBSCRIPTION_ID: owner.clients_id})
                owner.send(message | {"params": params})
        elif method == PROGRESS and (owner := self._with_token(params.get("progressToken"))):
            if owner.send:
                owner.send(with_params(message, progressToken=owner.clients_token))
        elif method == CANCELLED and self._is_subscription(params.get("requestId")):
            owner = self._exchanges[params["requestId"]]
            if owner.send:
                owner.send(with_params(message, requestId=owner.clients_id))
            self._resolve(params["requestId"], None)
        else:
            self._take_unlabelled(message)

    def _take_unlabelled(self, message: Message) -> None:
        """Such a message does not say which request it is about. Most often only one is open."""
        outlets = [e.send for e in self._exchanges.values() if e.send and e.method != LISTEN]
        if self._send_unrelated:
            is_late = message["method"] == PROGRESS
            (outlets[-1] if outlets and not is_late else self._send_unrelated)(message)
        elif "id" in message:
            refusal = error(METHOD_NOT_FOUND, "The client takes no requests from the server.")
            self.send(reply_to(message["id"], refusal))
        elif message["method"] == "notifications/message" and len(outlets) == 1:
            outlets[0](message)
        else:
            logger.info("No client is known to own the server's %s.", message["method"])

    def _with_id(self, number: Any) -> _Exchange | None:
        return self._exchanges.get(number) if isinstance(number, int) else None

    def _with_token(self, token: Any) -> _Exchange | None:
        if self._is_shared:
            return self._with_id(token)
        holders = (e for e in self._exchanges.values() if e.clients_token == token)
        return None if token is None else next(holders, None)

    def _is_subscription(self, number: Any) -> bool:
        return (exchange := self._with_id(number)) is not None and exchange.method == LISTEN
