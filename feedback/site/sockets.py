"""WebSocket routes."""

from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path
from django.utils.module_loading import import_string

_changes = import_string("reviews.console.consumers.Changes")
_log = import_string("feedback.site.log_socket.relay_log")

application = URLRouter(
    [
        path("ws/projects/<slug:project>/", _changes.as_asgi()),
        path("api/v1/log", _log),
        re_path("", WebsocketDenier.as_asgi()),
    ]
)
