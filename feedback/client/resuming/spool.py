"""Threads that ran while the desk was unreachable, kept on disk until they have been reported.

A note holds no snapshot, only which thread to look at: by then it may have moved on.
"""

import json
import logging
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feedback.client.connection import Address
from feedback.client.spooling import folder_for, write_whole

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Note:
    path: Path
    thread_id: str
    carried: dict[str, Any] | None

    def save(self) -> None:
        stored = {"thread_id": self.thread_id, "carried": self.carried}
        write_whole(self.path, json.dumps(stored).encode())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


class Spool:
    """One graph's notes."""

    def __init__(self, address: Address, graph: str) -> None:
        self.folder = folder_for(address, "threads", graph)

    def add(self, thread_id: str, carried: dict[str, Any] | None) -> Note:
        note = Note(self.folder / f"{uuid.uuid4().hex}.json", thread_id, carried)
        note.save()
        return note

    def __iter__(self) -> Iterator[Note]:
        for path in sorted(self.folder.glob("*.json")):
            try:
                stored = json.loads(path.read_bytes())
                note = Note(path, stored["thread_id"], stored["carried"])
            except FileNotFoundError:  # Another process has just reported it.
                continue
            except (ValueError, LookupError, TypeError):
                logger.warning("The spooled file %s is damaged, and is dropped.", path)
                path.unlink(missing_ok=True)
                continue
            yield note
