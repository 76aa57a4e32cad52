"""Idempotency keys for rows: the same on every import, and different for each row of a file."""

import hmac
import json
import re
import sqlite3
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid5

from feedback.client.documents import canonical
from feedback.client.errors import Invalid
from feedback.client.wire import limits
from feedback.records.models import Event
from feedback.records.tombstones import salt_of
from feedback.transfer.importer.origins import RowDraft
from feedback.transfer.importer.survey import ParsedRow
from feedback.transfer.readers import formats

_PAGE = 1000

# pandas writes 1 as 1.0, and a spreadsheet saves 001 as 1.
_ROW_NUMBER = re.compile(r"#?0*(\d{1,40})(?:\.0*)?")
_COUNT = """
    INSERT INTO seen VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1
    RETURNING content, line, times
"""


def id_here(exported: UUID, project_id: UUID) -> UUID:
    """The id that an exported event or signal gets in a project, so that references still hold.

    It keeps the original's time prefix, so that indexes grow at one end.
    """
    return UUID(bytes=exported.bytes[:6] + uuid5(project_id, f"import:{exported}").bytes[6:])


@dataclass(frozen=True)
class Identity:
    key: Any
    #: The other bodies, with their keys, that release 0.1 or an import by id made of the row.
    former_bodies: list[dict[str, Any]]
    #: Release 0.1 stored a row with this id and target.
    has_former_id: bool = False
    #: An earlier row of this file is the same one.
    is_repeat: bool = False
    #: The line of an earlier row with the same id and other values.
    clashes_with: int | None = None


class Identities:
    """Gives each row its key. The rows seen so far are kept on disk, so that memory stays flat."""

    def __init__(self, project_id: UUID) -> None:
        # Readers can see these keys, and an unsalted digest would let them guess what redaction
        # hid.
        self._secret = salt_of(project_id)
        self._seen = sqlite3.connect("")
        self._seen.execute("PRAGMA journal_mode=OFF")
        self._seen.execute(
            "CREATE TABLE seen (name BLOB PRIMARY KEY, content, line, times) WITHOUT ROWID"
        )
        self._former = FormerRows(project_id, self._seen)

    def close(self) -> None:
        self._seen.close()

    def identify(self, found: ParsedRow) -> Identity:
        draft = found.draft
        key = draft.body.get("idempotency_key") or self._from_id(found.origin, draft.own_id)
        by_id = None if key else self._former.body_of(draft)
        former = []
        if body := by_id or draft.former_body:
            former.append(body | {"idempotency_key": key or self._from_values(body, "former")})
        if found.with_id and (its_key := self._from_id("sheet", self._sheet_id(found.with_id))):
            former.append(found.with_id.body | {"idempotency_key": key or its_key})
        key = key or self._from_id("sheet", self._sheet_id(draft))
        if key is None:
            return Identity(self._from_values(draft.body), former)
        content = self._digest(draft.body)
        first, line, times = self._count(self._digest(key), content, found.place.line)
        is_same = first == content
        return Identity(key, former, bool(by_id), is_same and times > 1, None if is_same else line)

    def _sheet_id(self, draft: RowDraft) -> str | None:
        """Returns a digest, because an id may be an email address and a key is never redacted."""
        if draft.row_id is None:
            return None
        # Every sheet has a row 1, so a number names a row only together with its target.
        number = _ROW_NUMBER.fullmatch(str(draft.row_id))
        name = [number[1], draft.body["target"]] if number else [draft.row_id, None]
        return self._digest(name).hex()

    def _from_id(self, origin: str, own_id: Any) -> str | None:
        if own_id is None:
            return None
        key = f"import:{origin}:{own_id}"
        is_fit = len(key) <= limits.MAX_IDENTIFIER_LENGTH and key.isprintable()
        return key if is_fit else f"import:{self._digest(key).hex()}"

    def _from_values(self, body: dict[str, Any], counter: str = "") -> str:
        """Identical rows are numbered, so that they stay apart."""
        content = self._digest(body)
        return f"import:{content.hex()}:{self._count(content + counter.encode())[2]}"

    def _count(self, name: bytes, content: bytes = b"", line: int = 0) -> Any:
        return self._seen.execute(_COUNT, (name, content, line)).fetchone()

    def _digest(self, document: Any) -> bytes:
        try:
            text = canonical(document)
        except ValueError:
            raise Invalid("holds a number that JSON cannot carry (NaN or infinity)") from None
        return hmac.digest(self._secret, text.encode(), "sha256")[:16]


class FormerRows:
    """Rows that release 0.1 stored, with their id and date in the payload.

    An id in a payload has no index, so the project's ids are copied to `scratch` on first use.
    """

    def __init__(self, project_id: UUID, scratch: sqlite3.Connection) -> None:
        self._project_id, self._scratch, self._is_filled = project_id, scratch, False

    def body_of(self, draft: RowDraft) -> dict[str, Any] | None:
        """The row as 0.1 read it, if 0.1 stored a row with the same id and target.

        Saving a sheet again may change how its dates are written, so the stored spelling is used.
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
                moments = [moment.isoformat() for moment in formats.time_readings(date).values()]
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
