"""Idempotency keys for rows: the same on every run, and different for every row of a file."""

import hmac
import sqlite3
from typing import Any
from uuid import UUID, uuid5

from feedback.client.documents import canonical
from feedback.client.errors import Invalid
from feedback.client.wire import limits
from feedback.learning.transfer.importing.survey import Found
from feedback.records.salts import salt_of

_COUNT = """
    INSERT INTO seen VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1
    RETURNING content, line, times
"""


def id_here(exported: UUID, project_id: UUID) -> UUID:
    """The id that an exported event or signal gets in a project, so references to it still hold.

    It starts with the same time, so that indexes grow at one end.
    """
    return UUID(bytes=exported.bytes[:6] + uuid5(project_id, f"import:{exported}").bytes[6:])


class Identities:
    """What it has seen is kept in a temporary file, as digests, so that memory stays flat."""

    def __init__(self, project_id: UUID) -> None:
        # Readers see these keys, and a plain digest would let them guess what redaction hid.
        self._secret = salt_of(project_id)
        self._seen = sqlite3.connect("")
        self._seen.execute("PRAGMA journal_mode=OFF")
        self._seen.execute(
            "CREATE TABLE seen (name BLOB PRIMARY KEY, content, line, times) WITHOUT ROWID"
        )

    def close(self) -> None:
        self._seen.close()

    def key_for(self, found: Found) -> tuple[Any, bool]:
        """A row's key, and whether an earlier row of this file is the same one."""
        content = self._digest(found.draft.body)
        key = found.draft.body.get("idempotency_key") or self._from_own_id(found)
        name = content if key is None else self._digest(key)
        first, line, times = self._seen.execute(
            _COUNT, (name, content, found.place.line)
        ).fetchone()
        if key is None:
            return f"import:{content.hex()}:{times}", False
        if first != content:
            raise Invalid(f"has the id of line {line}, but other values")
        return key, times > 1

    def _from_own_id(self, found: Found) -> str | None:
        if found.draft.own_id is None:
            return None
        key = f"import:{found.origin}:{found.draft.own_id}"
        is_fit = len(key) <= limits.MAX_IDENTIFIER_LENGTH and key.isprintable()
        return key if is_fit else f"import:{self._digest(key).hex()}"

    def _digest(self, document: Any) -> bytes:
        try:
            text = canonical(document)
        except ValueError:
            raise Invalid("holds a number that JSON cannot carry (NaN or infinity)") from None
        return hmac.digest(self._secret, text.encode(), "sha256")[:16]
