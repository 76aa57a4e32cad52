"""HTTP to an address that an admin typed: checked each time, bounded, and never redirected."""

import time
from functools import cache

import httpx

from feedback.client.errors import Unavailable
from reviews.servers.addresses import checked_addresses

KEY_HEADER = "x-api-key"
_REPLY_SECONDS = 20.0
_CONNECT_SECONDS = 5.0
_LARGEST_REPLY_BYTES = 32 * 1024 * 1024

_ssl_context = cache(httpx.create_ssl_context)


def client_for(url: str, key: str | None) -> httpx.Client:
    """It takes no key, proxy or `.netrc` from the environment."""
    return httpx.Client(
        base_url=url,
        headers={"Accept-Encoding": "identity"} | ({KEY_HEADER: key} if key else {}),
        timeout=httpx.Timeout(_REPLY_SECONDS, connect=_CONNECT_SECONDS),
        transport=_GuardedTransport(verify=_ssl_context()),
        follow_redirects=False,
        trust_env=False,
    )


def addresses_of(url: httpx.URL, *, with_key: bool) -> list[str]:
    is_plain = url.scheme == "http"
    port = url.port or (80 if is_plain else 443)
    host = url.raw_host.decode()
    return checked_addresses(host, port, secret_in_the_clear=with_key and is_plain)


class _GuardedTransport(httpx.HTTPTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        *others, last = addresses_of(request.url, with_key=KEY_HEADER in request.headers)
        for address in others:
            try:
                return self._exchange(request, address)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return self._exchange(request, last)

    def _exchange(self, request: httpx.Request, address: str) -> httpx.Response:
        deadline = time.monotonic() + _REPLY_SECONDS
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        response = super().handle_request(pinned)
        try:
            if httpx.codes.is_redirect(response.status_code):
                raise Unavailable("The server redirects, which the desk does not follow.")
            return httpx.Response(response.status_code, content=_body_of(response, deadline))
        finally:
            response.close()


def _body_of(response: httpx.Response, deadline: float) -> bytes:
    """A timeout covers one read, which a reply that trickles in would never run into."""
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > _LARGEST_REPLY_BYTES:
            raise Unavailable(f"The server's reply is larger than {_LARGEST_REPLY_BYTES} bytes.")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("timed out")
    return bytes(body)
