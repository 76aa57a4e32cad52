"""Rows that release 0.1 stored with their id and date in the payload, and knew by their values."""

import json
import sqlite3
from typing import Any
from uuid import UUID

from feedback.records.models import Event
from feedback.transfer.importing.origins import Draft
from feedback.transfer.reading import times

_PAGE = 1000


class FormerRows:
    """No index leads to an id in a payload, so the project's are copied to `scratch` once."""

    def __init__(self, project_id: UUID, scratch: sqlite3.Connection) -> None:
        self._project_id, self._scratch, self._is_filled = project_id, scratch, False

    def body_of(self, draft: Draft) -> dict[str, Any] | None:
        """The row as 0.1 read it, if 0.1 stored a row with its id and target.

        Saving a sheet again may respell its dates, so the date is spelt as it was then.
        """
        body = draft.former_body
        if draft.row_id is None or body is None or not isinstance(body["target"], dict):
            return None
        self._fill()
        name = json.dumps([draft.row_id, body["target"].get("type"), body["target"].get("id")])
        stored = self._scratch.execute("SELECT date FROM former WHERE name = ?", (name,))
        dates = [json.loads(date) for (date,) in stored]
        if not dates:
            return None
        if body["payload"].get("date") not in dates:
            for date in dates:
                moments = [moment.isoformat() for moment in times.readings(date).values()]
                if draft.body.get("occurred_at") in moments:
                    return body | {"payload": body["payload"] | {"date": date}}
        return body

    def _fill(self) -> None:
        if self._is_filled:
            return
        self._is_filled = True
        self._scratch.execute("CREATE TABLE former (name, date, PRIMARY KEY (name, date))")
        events = Event.objects.filter(
            payload__contains='"id":',
            project=self._project_id,
            idempotency_key__regex=r"^import:[0-9a-f]{32}:\d+$",
        ).order_by("position")
        rows, last = events.values_list("position", "payload", "target_type", "target_id"), -1
        while page := list(rows.filter(position__gt=last)[:_PAGE]):
            last = page[-1][0]
            found = (
                (json.dumps([str(payload["id"]), *target]), json.dumps(payload.get("date")))
                for _, payload, *target in page
                if "id" in payload
            )
            self._scratch.executemany("INSERT OR IGNORE INTO former VALUES (?, ?)", found)
