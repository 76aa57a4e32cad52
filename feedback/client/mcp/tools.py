"""What the server says of its tools, and which of them the operator lets pass."""

import asyncio
import difflib
import logging
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map

from feedback.client.mcp.messages import LIST_TOOLS, Message, envelope_of, is_modern, object_at
from feedback.client.mcp.upstream import Endpoint, Upstream

logger = logging.getLogger(__name__)

#: A server need not say when its tools change, so what it listed is believed only for this long.
_FRESH_SECONDS = 30
_SECONDS_TO_LIST = 10
_MOST_PAGES = 100
_UNMATCHED_GATE = (
    "--gate %s matches no tool of the server, so only the tools that --pass names in full pass. %s"
)


@dataclass
class Passes:
    """Names and patterns. A tool that none of them lets pass is gated."""

    passed: Sequence[str] = ()
    #: These are gated even if `passed` or the server's hint would let them pass.
    gated: Sequence[str] = ()
    trusts_read_only_hints: bool = False
    _reported: set[str] = field(default_factory=set)

    async def lets_pass(self, name: str, catalog: "Catalog", params: Message) -> bool:
        if any(_matches_in_any_case(name, pattern) for pattern in self.gated):
            return False
        if name in self.passed:
            return True
        matches = any(fnmatchcase(name, pattern) for pattern in self.passed)
        if not (matches or self.trusts_read_only_hints):
            return False
        # A name that the server does not list may be another spelling of a tool that is gated.
        tool = await catalog.find(name, params)
        # A `--gate` that matches no tool may be a typo for this one, or its name before an upgrade.
        if not tool or self._unmatched_gates(catalog.names):
            return False
        return matches or object_at(tool, "annotations").get("readOnlyHint") is True

    def _unmatched_gates(self, names: Collection[str]) -> list[str]:
        return [p for p in self.gated if not any(_matches_in_any_case(name, p) for name in names)]

    def report_unmatched(self, names: Collection[str]) -> None:
        passes = [p for p in self.passed if not any(fnmatchcase(name, p) for name in names)]
        for said, patterns in (
            ("--pass %s matches no tool of the server. %s", passes),
            (_UNMATCHED_GATE, self._unmatched_gates(names)),
        ):
            for pattern in set(patterns) - self._reported:
                self._reported.add(pattern)
                close = difflib.get_close_matches(pattern, names, n=1)
                hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(names)}."
                logger.warning(said, pattern, hint)


def _matches_in_any_case(name: str, pattern: str) -> bool:
    return fnmatchcase(name.casefold(), pattern.casefold())


class Catalog:
    """One connection's tools. It reads the client's own listings, and asks only if it must."""

    def __init__(self, upstream: Upstream, passes: Passes) -> None:
        self._upstream, self._passes = upstream, passes
        self._tools: dict[str, Message] = {}
        self._pages: dict[str, Message] = {}
        self._next_cursor: object = None
        self._listed_at, self._changes = float("-inf"), 0
        self._listing = asyncio.Lock()

    def note_page(self, params: Message, reply: Message | None) -> None:
        result, cursor = object_at(reply, "result"), params.get("cursor")
        if not isinstance(tools := result.get("tools"), list):
            return
        if cursor is None:
            self._pages = {}
        elif cursor != self._next_cursor:  # This page does not go on from the last one.
            return
        named = (tool for tool in tools if isinstance(object_at(tool).get("name"), str))
        self._pages |= {tool["name"]: tool for tool in named}
        self._next_cursor = result.get("nextCursor")
        if self._next_cursor is None:
            self._tools, self._listed_at = dict(self._pages), time.monotonic()
            self._changes = self._upstream.tool_changes
            self._passes.report_unmatched(self._tools)

    async def find(self, name: str, params: Message) -> Message:
        """The tool as it is listed, or nothing. `params` are those of a client's request."""
        if not self._is_fresh:
            async with self._listing:
                if not self._is_fresh:
                    await self._list(envelope_of(params))
        return self._tools.get(name, {})

    @property
    def names(self) -> Collection[str]:
        """Those of the last listing, however old it is."""
        return self._tools.keys()

    async def headers_for(self, params: Message) -> dict[str, str]:
        """The HTTP headers in which a server wants some of a call's arguments repeated."""
        if not (is_modern(params) and isinstance(self._upstream.server, Endpoint)):
            return {}
        schema = (await self.find(params["name"], params)).get("inputSchema")
        if find_invalid_x_mcp_header(schema):
            return {}
        return mcp_param_headers(x_mcp_header_map(schema), object_at(params, "arguments"))

    @property
    def _is_fresh(self) -> bool:
        is_recent = time.monotonic() - self._listed_at < _FRESH_SECONDS
        return is_recent and self._changes == self._upstream.tool_changes

    async def _list(self, envelope: Message) -> None:
        self._tools, params = {}, envelope
        try:
            async with asyncio.timeout(_SECONDS_TO_LIST):
                for _ in range(_MOST_PAGES):
                    reply = await self._upstream.request({"method": LIST_TOOLS, "params": params})
                    self.note_page(params, reply)
                    if (cursor := object_at(reply, "result").get("nextCursor")) is None:
                        return
                    params = envelope | {"cursor": cursor}
        except TimeoutError:
            logger.warning("The server did not list its tools in %d seconds.", _SECONDS_TO_LIST)
