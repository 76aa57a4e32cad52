"""Batches that wait for a desk that is away: on disk where it has an address, else in memory."""

import json
import logging
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from feedback.client.connection import Connection
from feedback.client.documents import compact
from feedback.client.resuming import HttpThreads, ThreadDesk
from feedback.client.spooling import folder_for, write_whole
from feedback.client.xai.trimming import Body

logger = logging.getLogger(__name__)

MOST_BYTES_ON_DISK = 256 * 1024 * 1024
MOST_RECORDS_IN_MEMORY = 20_000


class Shelf:
    def __init__(self, desk: ThreadDesk) -> None:
        self._folder = _folder_for(desk)
        self._in_memory: deque[list[Body]] = deque()

    def __bool__(self) -> bool:
        return bool(self._in_memory or self._files())

    def put(self, batch: list[Body]) -> bool:
        """False if there is no room for it."""
        try:
            if self._folder is not None:
                return self._write(self._folder, batch)
        except OSError as error:
            logger.warning("Provenance waits in memory, since it cannot be spooled: %s", error)
        has_room = sum(map(len, self._in_memory)) < MOST_RECORDS_IN_MEMORY
        if has_room:
            self._in_memory.append(batch)
        return has_room

    def taken(self) -> Iterator[list[Body]]:
        """Each batch, oldest first. One leaves the shelf only when the next is asked for."""
        while self._in_memory:
            yield self._in_memory[0]
            self._in_memory.popleft()
        for path in self._files():
            if batch := _read(path):
                yield batch
            path.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("*.json")) if self._folder else []

    def _write(self, folder: Path, batch: list[Body]) -> bool:
        if sum(map(_size, self._files())) >= MOST_BYTES_ON_DISK:
            return False
        path = folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
        write_whole(path, compact(batch).encode())
        return True


def _folder_for(desk: ThreadDesk) -> Path | None:
    if not (isinstance(desk, HttpThreads) and isinstance(desk.line, Connection)):
        return None
    return folder_for(desk.line.address, "provenance")


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):  # Another process has just sent it.
        return path.stat().st_size
    return 0


def _read(path: Path) -> list[Body]:
    try:
        return list(json.loads(path.read_text(encoding="utf-8")))
    except FileNotFoundError:
        return []
    except (ValueError, TypeError):
        logger.warning("The spooled provenance in %s is damaged, and is dropped", path)
        return []
