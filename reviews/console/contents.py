"""What a request's page links to: the rest of a long question, its JSON, and its files."""

from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.documents import dotted
from reviews.attachments import file_response
from reviews.console.queries import open_request
from reviews.presentation import cards
from reviews.presentation.excerpts import excerpt_of, follow, unit_of
from reviews.presentation.highlighting import language_of
from reviews.presentation.text import json_text
from reviews.presentation.values import value_html

#: About how many characters of a long value one page shows.
_ROOM = 250_000


@require_safe
@members_only
def rest(visit: Visit, request_id: UUID) -> HttpResponse:
    request = open_request(visit, request_id)
    try:
        place = tuple(_count(step) for step in visit.GET.get("at", "").split(".") if step)
        start = _count(visit.GET.get("from", "0"))
        path, value = follow(request.prompt, place)
    except (ValueError, LookupError):
        raise Http404 from None
    total = len(value) if isinstance(value, str | list | dict) else 0
    if start and start >= total:
        raise Http404
    excerpt = excerpt_of(value, _ROOM, url=visit.path, place=place, start=start)
    masked = {
        each[len(path) :] for each in request.form.question.masked if each[: len(path)] == path
    }
    language = language_of(value, str(path[-1])) if path and isinstance(value, str) else None
    context = {
        "review": request,
        "name": dotted(*path),
        "first": start + 1,
        "total": total,
        "unit": unit_of(value),
        "body": value_html(excerpt, masked, language=language),
    }
    return render(visit, "request/rest.html", context)


@require_safe
@members_only
def raw(visit: Visit, request_id: UUID) -> HttpResponse:
    request = open_request(visit, request_id)
    answer = {"answer": request.answer} if request.has_answer else {}
    text = json_text(cards.raw_question(request) | answer)
    return HttpResponse(text, content_type="application/json; charset=utf-8")


@require_safe
@members_only
def attachment(visit: Visit, request_id: UUID, index: int) -> HttpResponse:
    return file_response(open_request(visit, request_id), index)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)
