"""Every way that an API call can fail, as an RFC 9457 problem document."""

import json
import logging
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from ninja import errors as ninja_errors
from pydantic import ConfigDict, Field

from feedback.client import errors
from feedback.client.documents import why_not_json
from feedback.client.wire import limits
from feedback.client.wire.base import Wire

logger = logging.getLogger(__name__)

CONTENT_TYPE = "application/problem+json"
_KINDS = (
    *(errors.Malformed, errors.Invalid, errors.Unauthorized, errors.Forbidden, errors.NotFound),
    *(errors.MethodNotAllowed, errors.Conflict, errors.IllegalMove, errors.AlreadyClosed),
    *(errors.StaleDigest, errors.ThreadBusy, errors.LeaseLost, errors.TooLarge),
    *(errors.RateLimited, errors.Unavailable, errors.DeskError),
)
_TYPES = [errors.PROBLEM_TYPE_PREFIX + kind.code for kind in _KINDS]


class FieldFault(Wire):
    field: str = Field(description="A dotted path, such as `target.id`.")
    cause: str


class Problem(Wire):
    """RFC 9457. Some types of problem have further members."""

    model_config = ConfigDict(extra="allow")

    type: str = Field(examples=_TYPES)
    title: str
    status: int
    detail: str = Field(description="The cause, for a person to read.")
    errors: list[FieldFault] = Field(default=[], description="With 422: each field at fault.")


def problem_response(error: errors.DeskError) -> HttpResponse:
    response = HttpResponse(
        json.dumps(error.as_problem()), status=error.status, content_type=CONTENT_TYPE
    )
    if isinstance(error, errors.Unavailable):
        response["Retry-After"] = error.extensions.get("retry_after", 1)
    if isinstance(error, errors.Unauthorized):
        response["WWW-Authenticate"] = "Bearer"
    return response


def handle(request: HttpRequest, exception: Any) -> HttpResponse:
    return problem_response(_as_desk_error(request, exception))


def _as_desk_error(request: HttpRequest, exception: Exception) -> errors.DeskError:
    match exception:
        case errors.DeskError():
            return exception
        case ninja_errors.AuthenticationError():
            return errors.Unauthorized("Send a key, in the header `Authorization: Bearer KEY`.")
        case ninja_errors.HttpError(__cause__=errors.DeskError() as refusal):
            return refusal
        case ninja_errors.HttpError(__cause__=RecursionError()):
            return errors.Invalid.field(
                "body", f"is nested deeper than {limits.MAX_NESTING} levels"
            )
        case ninja_errors.HttpError(__cause__=ValueError() as cause):
            return errors.Malformed(f"body: {why_not_json(cause)}")
        case Http404():
            return errors.NotFound(f"There is nothing at {request.path}.")
        case SuspiciousOperation():
            return errors.Malformed(str(exception))
        case OperationalError() | InterfaceError():
            logger.warning("The database failed: %s", exception)
            return errors.Unavailable("The database is busy or unreachable. Try again.")
    route = request.resolver_match.route if request.resolver_match else ""
    logger.error("%s /%s failed", request.method, route, exc_info=exception)
    return errors.DeskError("Something went wrong in the desk. Its log has the details.")
