"""The web application: the API, the console and its WebSockets."""

import asyncio
import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "feedback.site.settings"
django.setup(set_prefix=False)

from a2wsgi import WSGIMiddleware
from django.core.handlers.wsgi import WSGIHandler
from django.utils.module_loading import import_string

from feedback.client.wire import limits
from feedback.log import live
from feedback.site import api
from feedback.site.gateway import Application, Gateway, Message, Receive, Send

# Routes whose body holds several items, each of which is then held to the limit for one.
_BATCH_ROUTES = ("/feedback/batch", "/threads/report", "/finish")


def _api_limit(path: str) -> int:
    return limits.MAX_BATCH_BYTES if path.endswith(_BATCH_ROUTES) else limits.MAX_ITEM_BYTES


def _console_limit(_: str) -> int:
    """A form's percent-encoding can triple an item."""
    return 4 * limits.MAX_ITEM_BYTES


# Each has its own threads, so that busy agents do not keep a reviewer waiting.
_api = Gateway(WSGIMiddleware(api.ApiHandler(), workers=4), _api_limit)
_console = Gateway(WSGIMiddleware(WSGIHandler(), workers=4), _console_limit)
_sockets: Application = import_string("feedback.site.sockets.application")


async def application(scope: Message, receive: Receive, send: Send) -> None:
    live.send_from(asyncio.get_running_loop())
    if scope["type"] == "websocket":
        await _sockets(scope, receive, send)
    elif scope["type"] == "http":
        await (_api if scope["path"].startswith(api.PREFIX) else _console)(scope, receive, send)
