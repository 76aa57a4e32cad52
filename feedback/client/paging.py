"""Reading a whole list. A page is bounded in bytes, so no `limit` makes sure of that."""

from collections.abc import Iterator
from typing import Any

from feedback.client.connection import Call, Line
from feedback.client.wire.base import Page


def every_item(line: Line, path: str, params: dict[str, Any]) -> Iterator[Any]:
    while True:
        page = line.send(Call("GET", path, Page[Any].from_reply, params=params))
        yield from page.items
        if page.next_cursor is None:
            return
        params = params | {"cursor": page.next_cursor}
