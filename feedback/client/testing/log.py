"""A `FakeDesk`'s log. It holds entries on feedback and on requests' filing and closing."""

import re
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from feedback.client.documents import to_json
from feedback.client.wire.entries import LogEntry, LogPage, LogQuery


class Log:
    def __init__(self) -> None:
        self._entries: list[LogEntry] = []

    @property
    def head(self) -> int:
        return len(self._entries)

    def append(self, entry_type: str, about: UUID, data: dict[str, Any]) -> None:
        entry = LogEntry(
            position=self.head + 1,
            type=entry_type,
            actor="system",
            via="api",
            occurred_at=datetime.now(UTC),
            about=about,
            topics=[entry_type],
            data=to_json(data),
        )
        self._entries.append(entry)

    def read(self, query: LogQuery) -> LogPage:
        head = self.head
        items = [e for e in self._entries[query.start :] if _is_wanted(e, query)][: query.limit]
        position = items[-1].position if len(items) == query.limit else max(head, query.start)
        cursor = str(position) if position < head else None
        return LogPage(items=items, next_cursor=cursor, position=position, head=head)


def _is_wanted(entry: LogEntry, query: LogQuery) -> bool:
    patterns = (p.replace(".", r"\.").replace("*", "[^.]+").replace(">", ".+") for p in query.topic)
    is_on_topic = not query.topic or re.fullmatch("|".join(patterns), entry.type)
    return bool(is_on_topic) and query.about in {None, entry.about}
