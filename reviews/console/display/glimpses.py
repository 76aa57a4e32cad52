"""One line about a request or an event, for lists. Nothing is ever decided from it."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from feedback.client.documents import compact, plain_text
from feedback.client.wire.requests import Verdict
from feedback.records.models import Event
from reviews.console.display.text import spelled_out
from reviews.models import Request

_MOST_PAIRS = 5
_LONGEST_VALUE = 90


@dataclass(frozen=True)
class Glimpse:
    tools: list[str]
    pairs: list[tuple[str, str]]


def glimpse_of(request: Request, *, as_asked: bool = False) -> Glimpse:
    items = request.form.items
    if len(items) > 1:
        return Glimpse(
            [_short(item.name) for item in items[:_MOST_PAIRS]], [("", f"{len(items)} calls")]
        )
    if items[0].name is not None:
        edited = None if as_asked else _as_edited(request)
        return Glimpse([_short(items[0].name)], _pairs(edited or items[0].args))
    title = _short(request.title)
    return Glimpse([], [(name, text) for name, text in _pairs(request.prompt) if text != title])


def glimpse_of_event(event: Event) -> Glimpse:
    if event.is_request and not event.erased_at:
        return glimpse_of(event.request, as_asked=True)
    return Glimpse([], [] if event.erased_at else _pairs(event.payload))


def _as_edited(request: Request) -> Any:
    """A row that said 80 where 8,000 is proposed would mislead."""
    proposal = request.latest_revision().proposal if request.revision > 1 else None
    return proposal[0]["value"] if proposal and proposal[0]["decision"] == Verdict.EDIT else None


def _pairs(value: Any) -> list[tuple[str, str]]:
    if not isinstance(value, dict):
        return [("", _short(value))]
    flat = [pair for pair in value.items() if not isinstance(pair[1], dict | list)]
    shown = islice(flat or value.items(), _MOST_PAIRS)
    return [(_short(name), _short(item)) for name, item in shown]


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else compact(value)
    return spelled_out(plain_text(text[: _LONGEST_VALUE + 1], longest=_LONGEST_VALUE))
