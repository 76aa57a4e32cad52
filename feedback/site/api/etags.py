"""`ETag` and `If-Match`, for every path that takes a `PUT`."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, get_args

from django.http import HttpRequest, HttpResponse
from django.utils.http import parse_etags
from ninja.operation import Operation

from feedback.access.api import etag_of
from feedback.client.errors import NotFound, PreconditionFailed
from feedback.log.writing import precondition

type View = Callable[..., HttpResponse]

_TEXT = {"type": "string"}
_ETAG = {"description": "Names these settings, for `If-Match`.", "schema": _TEXT}
_CONDITIONS = {
    "If-Match": "Go ahead only if the object still has this `ETag`.",
    "If-None-Match": "With `*`, go ahead only if there is no such object yet.",
}


def add_etags(operations: Sequence[Operation]) -> None:
    """The tag covers the fields that the `PUT` sets, so counts and health do not outdate it."""
    by_method = {method: each for each in operations for method in each.methods}
    if "PUT" not in by_method:
        return
    settable = _settable_fields(by_method["PUT"])
    for method in ("GET", "PUT"):
        by_method[method].view_func = _tagging(by_method[method].view_func, settable)
    for method in by_method.keys() & {"PUT", "DELETE"}:
        by_method[method].view_func = _checking(
            by_method[method].view_func, read=by_method["GET"].view_func
        )


def document_etags(method: str, details: dict[str, Any]) -> None:
    """Add the headers to the description of an operation whose path takes a `PUT`."""
    if method in {"GET", "PUT"}:
        details["responses"][200]["headers"] = {"ETag": _ETAG}
    for name in {"PUT": [*_CONDITIONS], "DELETE": ["If-Match"]}.get(method, []):
        header = {"in": "header", "name": name, "required": False, "schema": _TEXT}
        details["parameters"].append(header | {"description": _CONDITIONS[name]})


def _settable_fields(put: Operation) -> list[str]:
    """The fields that a `PUT` sets, apart from secrets, which have no `repr`."""
    hint = put.signature.signature.parameters["body"].annotation
    body = next(iter(get_args(hint)), hint)
    return [name for name, field in body.model_fields.items() if field.repr]


def _tagging(view: View, settable: list[str]) -> View:
    @functools.wraps(view)
    def tagged(*arguments: Any, **named: Any) -> HttpResponse:
        response = view(*arguments, **named)
        shown = json.loads(response.content)
        response.setdefault("ETag", etag_of([shown[name] for name in settable]))
        return response

    return tagged


def _checking(view: View, *, read: View) -> View:
    @functools.wraps(view)
    def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
        with precondition(lambda: _check(request, read)):
            return view(request, **arguments)

    return checked


def _check(request: HttpRequest, read: View) -> None:
    wanted, unwanted = (request.headers.get(name) for name in _CONDITIONS)
    if wanted is None and unwanted is None:
        return
    try:
        in_path = request.resolver_match.kwargs.values() if request.resolver_match else ()
        current = read(request, *in_path)["ETag"]
    except NotFound as error:
        if wanted is None:
            return
        raise PreconditionFailed(f"{error.detail} To create it, PUT without If-Match.") from None
    if wanted is not None and not _matches(wanted, current):
        raise PreconditionFailed(
            "It has changed since that ETag was read, so nothing was done. GET it again, and send "
            "its ETag in If-Match, quotes included."
        )
    if unwanted is not None and _matches(unwanted, current):
        raise PreconditionFailed("It exists already, so nothing was done.")


def _matches(header: str, current: str) -> bool:
    """A proxy that compresses a reply marks its tag as weak. It still names the same settings."""
    return any(tag.removeprefix("W/") in {"*", current} for tag in parse_etags(header))
