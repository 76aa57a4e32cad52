"""What stands in front of the pages: the base path, the proxy's scheme and static files."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.contrib.messages.storage.fallback import FallbackStorage
from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin
from servestatic.middleware import ServeStaticMiddleware

from feedback.site.web.gateway import Message

_MESSAGES_COOKIE = "messages"

type Respond = Callable[[HttpRequest], HttpResponseBase]


def without_base_path(scope: Message) -> Message:
    """Strip the public URL's path, if the proxy did not. Django adds it to each URL it writes."""
    base, path = settings.BASE_PATH, scope.get("path", "")
    if base and f"{path}/".startswith(f"{base}/"):
        return {**scope, "path": path.removeprefix(base) or "/"}
    return scope


class MessagesWithinBasePath(FallbackStorage):
    """Django has a setting for the path of each of its cookies but this one."""

    def update(self, response: HttpResponseBase) -> list[Any] | None:
        unstored = super().update(response)
        if _MESSAGES_COOKIE in response.cookies:
            response.cookies[_MESSAGES_COOKIE]["path"] = settings.SESSION_COOKIE_PATH
        return unstored


class SchemeBehindProxy(MiddlewareMixin):
    """Marks a request as HTTPS unless it surely was not, since a wrong redirect would loop.

    `X-Forwarded-Proto` is believed from anyone: forging it only spares the forger a redirect.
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


class StaticFiles:
    """Calls ServeStatic only for static paths, as it would start an event loop for each page."""

    def __init__(self, get_response: Respond) -> None:
        self._pages = get_response

    @cached_property
    def _files(self) -> Any:
        return async_to_sync(ServeStaticMiddleware(sync_to_async(self._pages)))

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        is_file = request.path_info.startswith(settings.SERVESTATIC_STATIC_PREFIX)
        respond: Respond = self._files if is_file else self._pages
        return respond(request)
