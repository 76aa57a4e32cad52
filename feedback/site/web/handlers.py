"""Reaching the API's routes and the probes without the console's middleware."""

import functools
import re
from http import HTTPStatus
from typing import Any, cast

from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.log import log_response

from feedback.client.errors import MethodNotAllowed
from feedback.site.api import problems, routes
from feedback.site.monitoring import calls
from feedback.work.live import WAIT_HEADER

PREFIX = "/api/"


class BareHandler(WSGIHandler):
    """Calls a view with no middleware around it."""

    def load_middleware(self, is_async: bool = False) -> None:
        self._respond = convert_exception_to_response(self.call_view)

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        response = cast(HttpResponse, self._respond(request))
        if response.status_code >= HTTPStatus.BAD_REQUEST:
            phrase = response.reason_phrase
            log_response("%s: %s", phrase, request.path, response=response, request=request)
        return response

    def call_view(self, request: HttpRequest) -> HttpResponse:
        view, arguments, named = self.resolve_request(request)
        response: HttpResponse = view(request, *arguments, **named)
        return response


class ApiHandler(BareHandler):
    """Keys need no session, cookie or CSRF check, and middleware would triple a call's cost."""

    def __call__(self, environ: dict[str, Any], start_response: Any) -> HttpResponseBase:
        # Bodies are JSON whatever the caller says. Django would act on a charset, or a form's type.
        return super().__call__({**environ, "CONTENT_TYPE": "application/json"}, start_response)

    def call_view(self, request: HttpRequest) -> HttpResponse:
        request.urlconf = routes.__name__
        response = super().call_view(request)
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


@functools.cache
def _as_published(route: str) -> str:
    """Django's `<uuid:id>` as OpenAPI's `{id}`."""
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route)
