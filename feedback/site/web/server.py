"""The web server: its port, its limit on headers, and how it stops."""

import errno
import json
import math
import socket
from collections.abc import Callable
from http import HTTPStatus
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
#: The request line and the headers together.
_MAX_HEAD_BYTES = 128 * 1024
#: The longest URL that httptools can parse.
_MAX_URL_BYTES = 2**16 - 1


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


class _BoundedProtocol(HttpToolsProtocol):
    """Limits a request's address and headers, which uvicorn's parser would read without end."""

    #: Bytes read since the parser last finished a head or a piece of a body. Trailers count too.
    _unfinished = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse()

    def on_headers_complete(self) -> None:
        # One read can bring a whole head that is too large, and the start of a body with it.
        is_too_large = self._unfinished > _MAX_HEAD_BYTES and self._head_bytes() > _MAX_HEAD_BYTES
        if is_too_large or len(self.url) > _MAX_URL_BYTES:
            self._refuse()
            raise TooLarge("The head was refused.")  # This stops the parser.
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():  # Otherwise `_refuse` has answered already.
            super().send_400_response(msg)

    def _head_bytes(self) -> int:
        first_line = len(self.parser.get_method()) + len(self.url) + len(b"  HTTP/1.1\r\n")
        headers = sum(len(name) + len(value) + len(b": \r\n") for name, value in self.headers)
        return first_line + headers + len(b"\r\n")

    def _refuse(self) -> None:
        if len(getattr(self, "url", b"")) > _MAX_URL_BYTES:
            status = HTTPStatus.REQUEST_URI_TOO_LONG
            error = TooLarge(f"address: may take at most {_MAX_URL_BYTES} bytes.")
        else:
            status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
            error = TooLarge(
                f"headers: with the address, may take at most {_MAX_HEAD_BYTES} bytes."
            )
        body = json.dumps(error.as_problem() | {"status": status})
        self.transport.write(
            f"HTTP/1.1 {status} {status.phrase}\r\nconnection: close\r\n"
            f"content-type: {CONTENT_TYPE}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
        )
        self.transport.close()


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
        http=_BoundedProtocol,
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
