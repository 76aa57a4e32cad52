"""Reading a body as JSON, unless it would take far more memory than it has bytes."""

import json
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

from feedback.client.errors import TooLarge
from feedback.client.wire import limits

#: `{},` is three bytes, and 72 once read. No single item can reach this, and few batches.
MOST_VALUES = max(limits.MAX_BATCH_BYTES // 16, limits.MAX_ITEM_BYTES)
_SLICE = 64 * 1024


class BoundedParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        text = request.body.decode(json.detect_encoding(request.body), "surrogatepass")
        if _marks_in(text) > MOST_VALUES and _values_in(text) > MOST_VALUES:
            raise TooLarge(f"body: may hold at most {MOST_VALUES} JSON values. Send fewer at once.")
        return json.loads(text)


def _marks_in(text: str) -> int:
    return sum(map(text.count, "{[,"))


def _values_in(text: str) -> int:
    """Roughly: the brackets and commas that are outside strings, counted a slice at a time."""
    text = text.replace("\\\\", "").replace('\\"', "")
    values = quotes = 0
    for start in range(0, len(text), _SLICE):
        pieces = text[start : start + _SLICE].split('"')
        values += _marks_in("".join(pieces[quotes % 2 :: 2]))
        quotes += len(pieces) - 1
    return values
