"""A server on the official SDK, with what the filesystem server lacks. `http` serves HTTP."""

import socket
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp_types import CreateMessageResult, ListRootsResult, SamplingMessage, TextContent
from pydantic import BaseModel, Field

server = MCPServer("shop", instructions="Be kind.", log_level="ERROR")
state = {"paid": [], "sleeping": 0, "cancelled": 0}


class Reason(BaseModel):
    why: str


def ask_why() -> Elicit[Reason]:
    return Elicit("Why?", Reason)


def ask_roots() -> ListRoots:
    return ListRoots()


def ask_model() -> Sample:
    return Sample([SamplingMessage(role="user", content=TextContent(text="Hi"))], max_tokens=5)


@server.tool()
async def pay(
    amount: int,
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    reason: Annotated[Reason, Resolve(ask_why)],
    ctx: Context,
) -> int:
    await ctx.report_progress(0, 2)
    await ctx.report_progress(1, 2)
    state["paid"].append([amount, region, reason.why])
    return amount


@server.tool()
async def free_survey(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    reason: Annotated[Reason, Resolve(ask_why)],
    roots: Annotated[ListRootsResult, Resolve(ask_roots)],
    said: Annotated[CreateMessageResult, Resolve(ask_model)],
    ctx: Context,
) -> str:
    await ctx.report_progress(1, 2, "half")
    trace = ctx.request_context.meta["trace"]
    return f"{region} {reason.why} {roots.roots[0].uri} {said.content.text} {trace}"


@server.tool()
async def free_sleep() -> None:
    state["sleeping"] += 1
    try:
        await anyio.sleep_forever()
    finally:
        state["cancelled"] += 1


@server.tool()
async def free_state() -> dict[str, object]:
    return state


@server.tool()
async def free_change(ctx: Context) -> None:
    await ctx.notify_tools_changed()
    if ctx.protocol_version < "2026":
        await ctx.session.send_tool_list_changed()


@server.resource("shop://hours")
def hours() -> str:
    return "Nine to five"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"It is running, at http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
