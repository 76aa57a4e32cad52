"""Reading a stored body. Any client may have written it, and redaction may have changed it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from feedback.client.documents import compact

_LARGEST_NUMBER = 1e15


class Fields:
    """A field that is missing, or of the wrong type, reads as empty."""

    def __init__(self, body: Any) -> None:
        self.raw: Mapping[str, Any] = body if isinstance(body, dict) else {}

    def text(self, name: str) -> str:
        value = self.raw.get(name)
        return value if isinstance(value, str) else "" if value is None else compact(value)

    def number(self, name: str) -> float | None:
        value = self.raw.get(name)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if abs(value) < _LARGEST_NUMBER else None

    def percent(self, name: str) -> int | None:
        share = self.number(name)
        return round(100 * share) if share is not None and 0 <= share <= 1 else None

    def moment(self, name: str) -> datetime | None:
        with suppress(ValueError, OverflowError):
            if (at := datetime.fromisoformat(self.text(name))).tzinfo:
                return at.astimezone(UTC)
        return None

    def part(self, name: str) -> "Fields":
        return Fields(self.raw.get(name))

    def parts(self, name: str) -> list["Fields"]:
        return [Fields(item) for item in self._items(name) if isinstance(item, dict)]

    def texts(self, name: str) -> list[str]:
        return [item for item in self._items(name) if isinstance(item, str)]

    def _items(self, name: str) -> list[Any]:
        items = self.raw.get(name)
        return items if isinstance(items, list) else []
