"""The web server: its port, its limit on headers, and how it stops."""

import errno
import json
import math
import socket
from collections.abc import Callable
from types import FrameType

import uvicorn
from django.conf import settings
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from feedback.client.errors import Misconfigured, TooLarge
from feedback.site.api.problems import CONTENT_TYPE
from feedback.site.process import shutdown, startup
from feedback.site.settings import environment
from feedback.site.web.gateway import end_waits
from feedback.work.draining import stopping

_ANY_ADDRESS = {"0.0.0.0", "::"}  # noqa: S104

MAX_HEAD_BYTES = 128 * 1024
_STATUS = 431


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
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        shutdown.begin(sig)

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or stopping.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        end_waits()
        await super().shutdown(sockets)


def serve(listener: socket.socket, when_ready: Callable[[], None]) -> None:
    """Answer requests until the process is told to stop, and then finish those that have begun."""
    config = uvicorn.Config(
        "feedback.site.asgi:application",
        http="feedback.site.web.server:BoundedHeaders",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=math.ceil(settings.SHUTDOWN_SECONDS),
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        ws_max_size=4096,
    )
    with startup.loading_without_gc():
        config.load()
    when_ready()
    _Server(config).run(sockets=[listener])


class BoundedHeaders(HttpToolsProtocol):
    #: Read since the parser last got anywhere. A chunked body's trailers count as well.
    _unfinished = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse()

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def _refuse(self) -> None:
        error = TooLarge(f"headers: with the address, may take at most {MAX_HEAD_BYTES} bytes.")
        body = json.dumps(error.as_problem() | {"status": _STATUS})
        self.transport.write(
            f"HTTP/1.1 {_STATUS} Request Header Fields Too Large\r\nconnection: close\r\n"
            f"content-type: {CONTENT_TYPE}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        )
        self.transport.close()
