"""Carrying messages between a client and the server, and turning tool calls aside to the gate."""

import asyncio
import logging
from typing import Any

from mcp_types import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND

from feedback.client.mcp.gate import Gate
from feedback.client.mcp.generations import BridgedUpstream
from feedback.client.mcp.messages import (
    CALL_TOOL,
    CANCELLED,
    DISCOVER,
    LIST_TOOLS,
    LISTEN,
    Caller,
    Message,
    Outlet,
    error,
    is_modern,
    object_at,
    reply_to,
)
from feedback.client.mcp.options import Options
from feedback.client.mcp.own_tools import OwnTools, listing_of
from feedback.client.mcp.runs import Route
from feedback.client.mcp.tools import Catalog, Passes
from feedback.client.mcp.upstream import Command, Endpoint

logger = logging.getLogger(__name__)

NO_BATCHES = "The gateway takes no batches. Send each message by itself."


class Gateway:
    """What all the clients of one process share."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.server = (
            Endpoint(options.url, options.headers) if options.url else Command(options.command)
        )
        self.passes = Passes(options.passed, options.gated, options.trusts_read_only_hints)
        self.gate = Gate(options, self.server.identity)
        self.own_tools = OwnTools(options)
        self.relays: set[Relay] = set()

    def connect(self, send_unrelated: Outlet | None) -> "Relay":
        """Start a new connection to the server. See `Upstream` for the argument."""
        self.relays.add(relay := Relay(self, BridgedUpstream(self.server, send_unrelated)))
        return relay

    async def close(self, drain_seconds: float) -> None:
        """Calls that wait are answered as pending, and those that run get some time to finish."""
        self.gate.stop_waiting()
        await asyncio.gather(*(relay.close(drain_seconds) for relay in list(self.relays)))
        await self.gate.runs.settle()


class Relay:
    """One connection to the server, with the requests that are open on it."""

    def __init__(self, gateway: Gateway, upstream: BridgedUpstream) -> None:
        self.upstream = upstream
        self._gateway = gateway
        self._catalog = Catalog(upstream, gateway.passes)
        self._route = Route(upstream, self._catalog)
        self._open: dict[asyncio.Task[None], Caller] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._open)

    def start(self, caller: Caller) -> "asyncio.Task[None]":
        """Answer a request. Cancelling the task cancels the request."""
        task = asyncio.create_task(self._reply_to(caller))
        self._open[task] = caller
        task.add_done_callback(self._open.pop)
        return task

    def take(self, message: Message) -> None:
        """Take a notification, or the client's reply to a request of the server."""
        method, params = message.get("method", ""), object_at(message, "params")
        if _reads_as(method, CALL_TOOL):
            logger.warning("A tool call that came as a notification, with no id, was dropped.")
        elif method == CANCELLED:
            reason = params.get("reason")
            for task, caller in self._open.items():
                if caller.request["id"] == params.get("requestId"):
                    task.cancel(reason if isinstance(reason, str) else None)
        else:
            # A request that came just before this has yet to start, and must not be overtaken.
            asyncio.get_running_loop().call_soon(self.upstream.send, message)

    def abandon(self) -> None:
        """The session has ended, so none of its calls that are still waiting may run."""
        for caller in self._open.values():
            caller.is_gone = True

    async def close(self, drain_seconds: float) -> None:
        if ending := [t for t, each in self._open.items() if each.request["method"] != LISTEN]:
            await asyncio.wait(ending, timeout=drain_seconds)
        await self.upstream.close()
        if self._open:
            await asyncio.wait(self._open, timeout=1)
        for task in self._open:
            task.cancel()
        self._gateway.relays.discard(self)

    async def _reply_to(self, caller: Caller) -> None:
        try:
            reply = await self._answer(caller)
        except Exception:
            logger.exception("The gateway failed on %s.", caller.request["method"])
            reply = error(INTERNAL_ERROR, "The gateway failed. Its log has the cause.")
        if reply is not None:
            caller.send(reply_to(caller.request["id"], reply))

    async def _answer(self, caller: Caller) -> Message | None:
        method = caller.request["method"]
        if method == CALL_TOOL:
            return await self._call_tool(caller)
        if _reads_as(method, CALL_TOOL):
            return error(INVALID_REQUEST, f"The method must be spelled {CALL_TOOL}.")
        reply = await self.upstream.request(caller.request, caller.send, caller.headers)
        if reply is None:
            return None
        if method == LIST_TOOLS:
            self._catalog.note_page(caller.params, reply)
            return self._with_own_tools(caller, reply)
        if method in {"initialize", DISCOVER} and "result" in reply and self._own_tools():
            capabilities: Message = {"tools": {}, **object_at(reply, "result", "capabilities")}
            return reply | {"result": reply["result"] | {"capabilities": capabilities}}
        if method.startswith("tasks/"):
            return self._gateway.gate.runs.note_task(caller, self._route, reply)
        return reply

    async def _call_tool(self, caller: Caller) -> Message | None:
        gateway, params = self._gateway, caller.params
        if fault := _fault_in_call(params):
            return error(INVALID_PARAMS, fault)
        name = params["name"]
        if name in gateway.options.own_tools and not await self._catalog.find(name, params):
            return await gateway.own_tools.call(caller)
        if await gateway.passes.lets_pass(name, self._catalog, params):
            headers = await self._catalog.headers_for(params)
            return await self.upstream.request(caller.request, caller.send, headers)
        return await gateway.gate.call(caller, self._route)

    def _own_tools(self) -> list[str]:
        """A tool of the server's keeps its name, and ours of that name is not offered."""
        return [n for n in self._gateway.options.own_tools if n not in self._catalog.names]

    def _with_own_tools(self, caller: Caller, reply: Message) -> Message:
        if not (names := self._own_tools()):
            return reply
        if object_at(reply, "error").get("code") == METHOD_NOT_FOUND:  # The server has no tools.
            uncached = {"ttlMs": 0, "cacheScope": "private"} if is_modern(caller.params) else {}
            reply = caller.result({"tools": [], **uncached})
        result = object_at(reply, "result")
        if not isinstance(result.get("tools"), list) or result.get("nextCursor") is not None:
            return reply
        return reply | {"result": result | {"tools": result["tools"] + listing_of(names)}}


def _reads_as(text: str, word: str) -> bool:
    """Whether a lenient server could take the text for the word. Go's JSON ignores case in keys."""
    return text.partition("\0")[0].strip().casefold() == word


def _fault_in_call(params: dict[str, Any]) -> str | None:
    if not isinstance(params.get("name"), str) or not params["name"]:
        return "A tool call needs the tool's `name`."
    if not isinstance(params.get("arguments"), dict | None):
        return "The `arguments` of a tool call must be an object."
    if any(key != "name" and _reads_as(key, "name") for key in params):
        return "A tool call must name its tool once, in `name`."
    return None
