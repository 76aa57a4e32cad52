"""What the server runs: the application, with every call labelled and the probes kept apart."""

from typing import Any

from a2wsgi import WSGIMiddleware

from feedback.site import api, asgi, calls, health
from feedback.site.gateway import Application, Message, Receive, Send
from feedback.site.mounting import without_base_path

_AREAS = {"/metrics": "/metrics", "/slack/events": "/slack/events"} | {p: p for p in health.PATHS}

_probe_handler: Any = health.ProbeHandler()
# On threads of their own, since the console's may all be waiting for a database that hangs.
_probes: Application = WSGIMiddleware(_probe_handler, workers=8)


async def application(scope: Message, receive: Receive, send: Send) -> None:
    if scope["type"] != "http":
        await asgi.application(scope, receive, send)
        return
    within = without_base_path(scope)
    call = calls.begin(scope["method"], _area_of(within["path"]), scope["headers"])

    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (calls.ID_HEADER, call.id)]
            calls.end(call, message["status"])
        await send(message)

    if within["path"] in health.PATHS:
        await _probes(within, receive, send_with_id)
    else:
        await asgi.application(scope, receive, send_with_id)


def _area_of(path: str) -> str:
    return "api" if path.startswith(api.PREFIX) else _AREAS.get(path, "console")
