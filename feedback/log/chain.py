"""The hashes that tie entries to their content and to each other. A stored format."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC
from typing import Any, Self

from feedback.client.documents import compact, digest_of
from feedback.log.models import Entry


@dataclass(frozen=True)
class Sealed:
    """An entry's content, ready to store. The salt keeps erased content from being guessed."""

    salt: str
    body: str
    digest: str

    @classmethod
    def of(cls, content: dict[str, Any]) -> Self:
        salt, body = secrets.token_hex(16), compact(content)
        return cls(salt, body, content_digest(salt, body))


def content_digest(salt: str, body: str) -> str:
    return hashlib.sha256(f"{salt}\n{body}".encode()).hexdigest()


def entry_hash(entry: Entry, previous_hash: str) -> str:
    return digest_of(
        [
            previous_hash,
            str(entry.project_id),
            entry.position,
            entry.type,
            entry.version,
            entry.occurred_at.astimezone(UTC).isoformat(timespec="microseconds"),
            entry.actor,
            entry.via,
            str(entry.about),
            entry.facts,
            entry.content_digest,
        ]
    )
