"""An MCP server without an SDK. It writes down each line that it gets, and answers as told."""

import json
import os
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer", "maximum": 100}}}
PAGES = {
    None: {
        "tools": [
            {"name": "pay", "description": "Pays a bill.", "inputSchema": SCHEMA},
            {"name": "look", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
        ],
        "nextCursor": "2",
    },
    "2": {"tools": [{"name": n, "inputSchema": SCHEMA} for n in ("get_a", "get_secret", "hang")]},
}
DONE = {"content": [{"type": "text", "text": "done"}]}
ASKS = {"resultType": "input_required", "inputRequests": {"sure": {"method": "roots/list"}}}


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    """The argument `reply` holds the members of the reply."""
    arguments = params.get("arguments") or {}
    if params["name"] == "hang":
        return None
    if "until" in arguments:
        Path(arguments["until"]).read_text()  # It is a pipe, so this waits for a writer.
    if arguments.get("asks") and "requestState" not in params:
        return {"result": ASKS | {"requestState": "the server's own"}}
    return arguments.get("reply", {"result": DONE})


def answer(method, params):
    for message in params.get("sends", ()):
        write(**message)
    match method:
        case "initialize":
            info = {"name": "scripted", "version": "1"}
            return {
                "result": {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
            }
        case "server/discover":
            return {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {}}}
        case "tools/list":
            return {"result": PAGES[params.get("cursor")]}
        case "tools/call":
            return call(params)
        case "environment":
            return {"result": dict(os.environ)}
        case "exit":
            sys.exit()
    return params.get("reply", {"result": {"echo": params}})


print("A banner, which is not JSON.", flush=True)
for line in sys.stdin:
    with Path(sys.argv[1]).open("a") as received:
        received.write(line)
    message = json.loads(line)
    is_request = "id" in message and "method" in message
    if is_request and (reply := answer(message["method"], message.get("params") or {})):
        write(id=message["id"], **reply)
