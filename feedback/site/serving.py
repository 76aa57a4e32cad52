"""Listening on a port."""

import errno
import signal
import socket
from collections.abc import Callable

import uvicorn
from django.conf import settings

from feedback.client.errors import Misconfigured
from feedback.site.gateway import end_waits
from feedback.site.settings import environment

_ANY_ADDRESS = {"0.0.0.0", "::"}  # noqa: S104


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow is started, and make links point at it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise Misconfigured(f"Port {port} is taken. Choose another with --port.") from None
        raise Misconfigured(f"Cannot listen on {host}:{port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = "127.0.0.1" if host in _ANY_ADDRESS else f"[{host}]" if ":" in host else host
    environment.address_file().write_text(f"http://{name}:{listener.getsockname()[1]}")
    settings.PUBLIC_URL = environment.public_url()
    settings.ALLOWED_HOSTS.append(name)
    settings.CSRF_TRUSTED_ORIGINS = [environment.public_origin()]
    return listener


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        end_waits()
        await super().shutdown(sockets)


def serve(listener: socket.socket, when_ready: Callable[[], None]) -> None:
    """Answer requests until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        "feedback.site.asgi:application",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        ws_max_size=4096,
    )
    config.load()
    server = _Server(config)
    # Uvicorn raises the signal again as it returns, which would cut short the worker's shutdown.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    when_ready()
    server.run(sockets=[listener])
