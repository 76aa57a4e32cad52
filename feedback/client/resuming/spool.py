"""Threads that ran while the desk was unreachable, kept on disk until they have been reported.

A note holds no snapshot, only which thread to look at: by then it may have moved on.
"""

import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feedback.client.connection import Address
from feedback.client.documents import digest_of

_DEFAULT_FOLDER = "~/.feedback-desk/spool"


def spool_root() -> Path:
    return Path(os.environ.get("FEEDBACK_SPOOL_DIR") or _DEFAULT_FOLDER).expanduser()


@dataclass(frozen=True)
class Note:
    path: Path
    thread_id: str
    carried: dict[str, Any] | None

    def save(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        with draft.open("w") as file:
            json.dump({"thread_id": self.thread_id, "carried": self.carried}, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


class Spool:
    """One graph's notes for one desk and key, so that none is ever sent to another."""

    def __init__(self, address: Address, graph: str) -> None:
        self.folder = spool_root() / digest_of([address.url, address.api_key, graph])[:32]

    def add(self, thread_id: str, carried: dict[str, Any] | None) -> Note:
        note = Note(self.folder / f"{uuid.uuid4().hex}.json", thread_id, carried)
        note.save()
        return note

    def __iter__(self) -> Iterator[Note]:
        for path in sorted(self.folder.glob("*.json")):
            try:
                stored = json.loads(path.read_text())
            except FileNotFoundError:  # Another process has just reported it.
                continue
            yield Note(path, stored["thread_id"], stored["carried"])
