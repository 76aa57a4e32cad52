"""WebSocket routes."""

from channels.routing import URLRouter
from channels.security.websocket import WebsocketDenier
from django.urls import path, re_path
from django.utils.module_loading import import_string

from feedback.site.api.log_socket import relay_log

_changes = import_string("reviews.console.consumers.Changes")

application = URLRouter(
    [
        path("ws/projects/<slug:project>/", _changes.as_asgi()),
        path("api/v1/log", relay_log),  # type: ignore[arg-type]
        re_path("", WebsocketDenier.as_asgi()),
    ]
)
