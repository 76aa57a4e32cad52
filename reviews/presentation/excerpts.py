"""The start of a value that is too long for one page, with a way to the rest of it.

A place in a value is given as the position of each step, so that no key has to fit in a URL.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from feedback.client.documents import Path, children

#: A value's weight is about the number of characters that it takes in a page.
_HEAVIEST_SHOWN_WHOLE = 60_000
_WEIGHT_OF_MARKUP = 40
_LEAST_ROOM = 200

type Place = tuple[int, ...]


@dataclass(frozen=True)
class Excerpt:
    #: The start of a text, list or object. What it holds may be excerpts too.
    shown: Any
    #: How many characters, items or keys come before it, and after it.
    start: int
    left: int
    #: The address of the page that shows what follows.
    url: str


def weight_of(value: Any, most: int) -> int:
    """Stops counting soon after `most`, so that weighing a value costs no more than showing it."""
    weight = _WEIGHT_OF_MARKUP + (len(value) if isinstance(value, str) else 0)
    for step, child in children(value):
        if weight > most:
            break
        weight += (len(step) if isinstance(step, str) else 0) + weight_of(child, most - weight)
    return weight


def is_long(value: Any) -> bool:
    return weight_of(value, _HEAVIEST_SHOWN_WHOLE) > _HEAVIEST_SHOWN_WHOLE


def unit_of(value: Any) -> str:
    """What a text, list or object is counted in."""
    return "character" if isinstance(value, str) else "item" if isinstance(value, list) else "field"


def place_of(document: Any, path: Path) -> Place:
    place = []
    for step in path:
        place.append(step if isinstance(step, int) else list(document).index(step))
        document = document[step]
    return tuple(place)


def follow(document: Any, place: Place) -> tuple[Path, Any]:
    """The path of a place, and the value there. Raises `LookupError` if there is none."""
    path = []
    for position in place:
        step, document = [*children(document)][position]
        path.append(step)
    return tuple(path), document


def excerpt_of(value: Any, room: int, *, url: str, place: Place = (), start: int = 0) -> Any:
    """The value itself if it fits. Otherwise an `Excerpt`, which always shows some of it."""
    if not isinstance(value, str | list | dict) or (not start and weight_of(value, room) <= room):
        return value
    shown: Any
    if isinstance(value, str):
        shown = value[start : start + room]
    elif isinstance(value, list):
        shown = _first_items(value, room, url, place, start)
    else:
        shown = _first_members(value, room, url, place, start)
    end = start + len(shown)
    onward = f"{url}?at={'.'.join(map(str, place))}&from={end}"
    return Excerpt(shown, start, len(value) - end, onward)


def _first_items(items: list[Any], room: int, url: str, place: Place, start: int) -> list[Any]:
    shown: list[Any] = []
    for item in islice(items, start, None):
        if (weight := weight_of(item, room)) > room:
            return shown or [excerpt_of(item, room, url=url, place=(*place, start))]
        shown.append(item)
        room -= weight
    return shown


def _first_members(
    members: dict[str, Any], room: int, url: str, place: Place, start: int
) -> dict[str, Any]:
    """Long members share the room, so that an amount after a long list is still on the page."""
    shown = list(islice(members.items(), start, start + max(room // _LEAST_ROOM, 1)))
    even = room // max(len(shown), 1)
    light = [weight for _, value in shown if (weight := weight_of(value, even)) <= even]
    share = max((room - sum(light)) // max(len(shown) - len(light), 1), _LEAST_ROOM)
    return {
        name: excerpt_of(value, share, url=url, place=(*place, position))
        for position, (name, value) in enumerate(shown, start)
    }
