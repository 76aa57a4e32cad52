"""Reaching the API's routes without the console's middleware."""

import functools
import re
from typing import Any

from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from feedback.client.errors import MethodNotAllowed
from feedback.site.api import problems, routes
from feedback.site.monitoring import calls
from feedback.work.live import WAIT_HEADER

PREFIX = "/api/"


@functools.cache
def _as_published(route: str) -> str:
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)


class ApiHandler(WSGIHandler):
    """Keys need no session, cookie or CSRF check, and middleware would triple a call's cost."""

    _view_middleware = _template_response_middleware = _exception_middleware = ()

    def load_middleware(self, is_async: bool = False) -> None:
        self._middleware_chain = convert_exception_to_response(self._respond)

    def __call__(self, environ: dict[str, Any], start_response: Any) -> HttpResponseBase:
        # Bodies are JSON whatever the caller says. Django would act on a charset, or a form's type.
        return super().__call__({**environ, "CONTENT_TYPE": "application/json"}, start_response)

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        request.urlconf = routes.__name__
        response: HttpResponse = self._get_response(request)  # type: ignore[attr-defined]
        if match := request.resolver_match:
            calls.note_route(_as_published(match.route), waits=WAIT_HEADER in response)
        if response.status_code == MethodNotAllowed.status:
            allowed = response["Allow"]
            response = problems.problem_response(MethodNotAllowed(f"This route takes {allowed}."))
            response["Allow"] = allowed
        response["Content-Length"] = len(response.content)
        response["X-Content-Type-Options"] = "nosniff"
        response["Cache-Control"] = "no-store"
        return response


class ProbeHandler(WSGIHandler):
    """Without middleware, which would refuse or redirect a prober that calls us by an address."""

    _view_middleware = _template_response_middleware = _exception_middleware = ()

    def load_middleware(self, is_async: bool = False) -> None:
        respond = self._get_response  # type: ignore[attr-defined]
        self._middleware_chain = convert_exception_to_response(respond)
