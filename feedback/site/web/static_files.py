from collections.abc import Callable
from functools import cached_property
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from servestatic.middleware import ServeStaticMiddleware

type Respond = Callable[[HttpRequest], HttpResponseBase]


class StaticFiles:
    """ServeStatic, for its own paths alone. It is async, and would start a loop for each page."""

    def __init__(self, get_response: Respond) -> None:
        self._pages = get_response

    @cached_property
    def _files(self) -> Any:
        return async_to_sync(ServeStaticMiddleware(sync_to_async(self._pages)))

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        is_file = request.path_info.startswith(settings.SERVESTATIC_STATIC_PREFIX)
        respond: Respond = self._files if is_file else self._pages
        return respond(request)
