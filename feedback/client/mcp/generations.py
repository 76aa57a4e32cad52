"""Letting a client of protocol 2026-07-28 use a server that knows only the handshake.

A client that speaks both generations never needs this. Its `server/discover` fails as it would
without the gateway, and it then shakes hands with the server itself.
"""

import asyncio
from collections.abc import Mapping

from mcp_types import (
    CLIENT_INFO_META_KEY,
    CONNECTION_CLOSED,
    METHOD_NOT_FOUND,
    UNSUPPORTED_PROTOCOL_VERSION,
)
from mcp_types.methods import CACHEABLE_METHODS
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION

from feedback.client.mcp.messages import (
    DISCOVER,
    Message,
    Outlet,
    envelope_of,
    error,
    is_modern,
    meta_of,
    notification,
    object_at,
    reply_to,
)
from feedback.client.mcp.upstream import Command, Endpoint, Upstream

#: An older server may never answer a method that it does not know.
_SECONDS_TO_DISCOVER = 10
_UNNAMED_CLIENT = {"name": "feedback-desk-gateway", "version": "1"}


class BridgedUpstream(Upstream):
    def __init__(self, server: Command | Endpoint, send_unrelated: Outlet | None) -> None:
        super().__init__(server, send_unrelated)
        self._is_bridged = False
        self._is_settled = False
        self._settling: asyncio.Task[None] | None = None

    async def request(
        self, request: Message, send: Outlet | None = None, headers: Mapping[str, str] | None = None
    ) -> Message | None:
        method, params = request["method"], object_at(request, "params")
        if is_modern(params) and method not in {DISCOVER, "initialize"} and not self._is_settled:
            if self._settling is None or self._settling.done():
                self._settling = asyncio.create_task(self._settle(params))
            await asyncio.shield(self._settling)
        if self._is_bridged and is_modern(params):
            return await self._bridge(request, send)
        reply = await super().request(request, send, headers)
        if method == DISCOVER:
            self._is_settled |= _shows_a_modern_server(reply)
        elif method == "initialize":
            self._is_settled |= "result" in (reply or {})
        return reply

    async def _settle(self, params: Message) -> None:
        probe = {"method": DISCOVER, "params": envelope_of(params)}
        try:
            found = await asyncio.wait_for(super().request(probe), _SECONDS_TO_DISCOVER)
        except TimeoutError:
            found = None
        if object_at(found, "error").get("code") == CONNECTION_CLOSED:
            return
        self._is_settled = _shows_a_modern_server(found) or await self._shake_hands(params)

    async def _shake_hands(self, params: Message) -> bool:
        """No capabilities are offered, because this client cannot take the server's requests."""
        greeting = {
            "protocolVersion": LATEST_HANDSHAKE_VERSION,
            "capabilities": {},
            "clientInfo": meta_of(params).get(CLIENT_INFO_META_KEY) or _UNNAMED_CLIENT,
        }
        reply = await super().request({"method": "initialize", "params": greeting})
        self._is_bridged = "result" in (reply or {})
        if self._is_bridged:
            self.send(notification("notifications/initialized"))
        return self._is_bridged

    async def _bridge(self, request: Message, send: Outlet | None) -> Message | None:
        method, params = request["method"], dict(request["params"])
        if method == DISCOVER:
            return error(METHOD_NOT_FOUND, "Method not found")
        envelope = meta_of(envelope_of(params))
        if meta := {k: v for k, v in params.pop("_meta").items() if k not in envelope}:
            params["_meta"] = meta
        reply = await super().request(request | {"params": params}, send)
        if reply is None or "result" not in reply:
            return reply
        uncached = {"ttlMs": 0, "cacheScope": "private"} if method in CACHEABLE_METHODS else {}
        return reply | {"result": {"resultType": "complete", **uncached, **reply["result"]}}

    def _take(self, message: Message) -> None:
        if self._is_bridged and "id" in message:
            refusal = error(METHOD_NOT_FOUND, "The client takes no requests from the server.")
            is_ping = message["method"] == "ping"
            self.send(reply_to(message["id"], {"result": {}} if is_ping else refusal))
        else:
            super()._take(message)


def _shows_a_modern_server(discovery: Message | None) -> bool:
    if object_at(discovery, "error").get("code") == UNSUPPORTED_PROTOCOL_VERSION:
        versions = object_at(discovery, "error", "data").get("supported")
    else:
        versions = object_at(discovery, "result").get("supportedVersions")
    return isinstance(versions, list) and any(
        v not in HANDSHAKE_PROTOCOL_VERSIONS for v in versions
    )
