"""Events that the desk could not take, kept on disk for this process or a later one to send."""

import json
import logging
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from feedback.client.batches import Body
from feedback.client.connection import Address
from feedback.client.documents import compact
from feedback.client.spooling import folder_for, write_whole

logger = logging.getLogger(__name__)

MOST_FILES = 5000
MOST_BYTES = 32 * 1024 * 1024


class EventSpool:
    """For one desk and key. Processes share it with no lock, as an event sent twice is stored once.

    A file's name starts with its time and ends with its size.
    """

    def __init__(self, address: Address) -> None:
        self.folder = folder_for(address, "events")

    def files(self) -> list[Path]:
        """Oldest first."""
        try:
            return sorted(self.folder.glob("*-*.events"), key=lambda path: path.name)
        except OSError:
            return []

    def add(self, bodies: Sequence[Body]) -> None:
        """Raises `OSError` if the disk cannot be written to."""
        content = compact(bodies).encode()
        path = self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}-{len(content)}.events"
        write_whole(path, content)
        self._trim()

    def read(self, path: Path) -> list[Body]:
        """Nothing, if another process has just sent the file, or if it is damaged."""
        with suppress(FileNotFoundError):
            with suppress(ValueError):
                if isinstance(bodies := json.loads(path.read_bytes()), list):
                    return bodies
            logger.warning("The spooled file %s is damaged, and is dropped.", path)
        return []

    def _trim(self) -> None:
        total, dropped = 0, 0
        for count, path in enumerate(reversed(self.files()), start=1):
            size = path.stem.rpartition("-")[2]
            total += int(size) if size.isdecimal() else 0
            if count > MOST_FILES or total > MOST_BYTES:
                path.unlink(missing_ok=True)
                dropped += 1
        if dropped:
            logger.warning("The spool %s is full, so its oldest events are dropped.", self.folder)
