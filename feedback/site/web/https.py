"""Whether a request reached a desk with an https:// address in the clear."""

from contextlib import suppress
from ipaddress import ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin


class SchemeBehindProxy(MiddlewareMixin):
    """Only what surely came in the clear is redirected: a wrong guess would loop for ever.

    So the header is believed from anyone. Forging it only spares the forger a redirect.
    """

    def process_request(self, request: HttpRequest) -> None:
        if settings.SECURE_PROXY_SSL_HEADER and not _came_in_the_clear(request):
            name, secure = settings.SECURE_PROXY_SSL_HEADER
            request.META[name] = secure


def _came_in_the_clear(request: HttpRequest) -> bool:
    if said := request.headers.get("X-Forwarded-Proto"):
        return said.partition(",")[0].strip().lower() == "http"
    if "X-Forwarded-For" in request.headers or "Forwarded" in request.headers:
        return False
    peer = request.META.get("REMOTE_ADDR", "")
    return not any(_is_in(peer, each) for each in ("127.0.0.0/8", "::1", *settings.TRUSTED_PROXIES))


def _is_in(peer: str, network: str) -> bool:
    with suppress(ValueError):
        return ip_address(peer) in ip_network(network, strict=False)
    return network == "*"
