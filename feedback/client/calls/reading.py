"""Finding events."""

import builtins
from typing import Any, Self
from uuid import UUID

from feedback.client.calls.base import Calls, given
from feedback.client.connection import Call
from feedback.client.errors import NotFound
from feedback.client.wire import limits
from feedback.client.wire.base import Page
from feedback.client.wire.events import FeedbackEvent, FeedbackQuery


class FeedbackPage(list[FeedbackEvent]):
    """One page of events. Unless it is the last, `next_cursor` is the `cursor` of the next."""

    next_cursor: str | None = None

    @classmethod
    def _from_reply(cls, data: Any) -> Self:
        page = Page[Any].from_reply(data)
        events = cls(map(FeedbackEvent.from_reply, page.items))
        events.next_cursor = page.next_cursor
        return events


def as_id(feedback_id: UUID | str) -> UUID:
    try:
        return UUID(str(feedback_id))
    except ValueError:
        raise NotFound(f"There is no feedback {feedback_id!r}: that is not a UUID.") from None


class ReadingCalls(Calls):
    def get(self, feedback_id: UUID | str) -> FeedbackEvent | None:
        """The event, or None if the project has none by this id."""
        try:
            call = Call("GET", f"/feedback/{as_id(feedback_id)}", FeedbackEvent.from_reply)
            return self._line_to_read().send(call)
        except NotFound:
            return None

    def query(self, query: FeedbackQuery | None = None, /, **filters: Any) -> FeedbackPage:
        """One page of the events that match. `filters` are fields of `FeedbackQuery`."""
        fields = given((query.as_input() if query else {}) | filters)
        params = FeedbackQuery.from_input(fields).as_input()
        call = Call("GET", "/feedback", FeedbackPage._from_reply, params=params)
        return self._line_to_read().send(call)

    def list(self, /, *, limit: int | None = None, **filters: Any) -> builtins.list[FeedbackEvent]:
        """All the events that match, or the first `limit`, however many pages they take."""
        filters["limit"] = limits.MAX_PAGE_SIZE if limit is None else limit
        page = self.query(**filters)
        found = [*page]
        while page.next_cursor and (limit is None or len(found) < limit):
            page = self.query(**filters | {"cursor": page.next_cursor})
            found += page
        return found[:limit]
