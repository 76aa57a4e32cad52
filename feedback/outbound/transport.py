"""HTTP to an address that an admin typed: checked each time, and bounded in time."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from weakref import WeakSet

import httpx

from feedback.client.errors import Forbidden, Invalid, Unavailable
from feedback.outbound.addresses import checked_addresses

_CONNECT_SECONDS = 5.0
_CONNECTED = {"connection.connect_tcp.complete", "connection.start_tls.complete"}

_ssl_context = cache(httpx.create_ssl_context)


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        has_host = bool(url.host)
    except (httpx.InvalidURL, ValueError):
        raise ValueError("must be an http or https address") from None
    if url.scheme not in {"http", "https"} or not has_host:
        raise ValueError("must be an http or https address")
    if url.port is not None and not 0 < url.port < 2**16:
        raise ValueError("must have a port from 1 to 65535")
    return url


def check_reachable(url: str, *, with_key: bool = False) -> None:
    """Refuse at once a `url` field that every later call would refuse."""
    try:
        _addresses_of(httpx.URL(url), with_key=with_key)
    except (Forbidden, Unavailable) as error:
        raise Invalid.field("url", f"is refused: {error.detail.removesuffix('.')}") from None


def _addresses_of(url: httpx.URL, *, with_key: bool) -> list[str]:
    is_plain = url.scheme == "http"
    port = url.port or (80 if is_plain else 443)
    host = url.raw_host.decode()
    return checked_addresses(host, port, secret_in_the_clear=with_key and is_plain)


class GuardedTransport(httpx.HTTPTransport):
    """A transport for one call at a time. The whole call, `read` included, gets `seconds`.

    `read` is given the open reply, reads as much as it needs, and returns a closed reply.
    """

    def __init__(
        self,
        read: Callable[[httpx.Response], httpx.Response],
        *,
        seconds: float,
        with_key: bool = False,
    ) -> None:
        super().__init__(verify=_ssl_context())
        self._read, self._seconds, self._with_key = read, seconds, with_key
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._is_late = False

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        *others, last = _addresses_of(request.url, with_key=self._with_key)
        with self._deadline():
            for address in others:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    return self._exchange(request, address)
            return self._exchange(request, last)

    def _exchange(self, request: httpx.Request, address: str) -> httpx.Response:
        self._check_time()
        timeout = httpx.Timeout(self._seconds, connect=min(_CONNECT_SECONDS, self._seconds))
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={
                "sni_hostname": request.url.raw_host.decode(),
                "timeout": timeout.as_dict(),
                "trace": self._note_socket,
            },
        )
        response = super().handle_request(pinned)
        try:
            return self._read(response)
        finally:
            response.close()

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """Bound the whole call. A timeout covers only one read, so a trickling reply escapes it."""
        self._is_late = False
        timer = threading.Timer(self._seconds, self._hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except httpx.TransportError:
            self._check_time()
            raise
        finally:
            timer.cancel()
        self._check_time()  # A socket that was shut down can look like a complete body.

    def _check_time(self) -> None:
        if self._is_late:
            raise httpx.ReadTimeout("timed out")

    def _note_socket(self, event: str, details: dict[str, Any]) -> None:
        if event in _CONNECTED:
            self._sockets.add(details["return_value"].get_extra_info("socket"))
            if self._is_late:
                self._hang_up()

    def _hang_up(self) -> None:
        self._is_late = True
        for connected in list(self._sockets):
            with suppress(OSError):
                # A TLS socket's own `shutdown` would clear its state while a thread is reading.
                socket.socket.shutdown(connected, socket.SHUT_RDWR)
