"""One list of records that waits to be sent, as a file or, failing that, in memory.

An item's name is `TIME-RANDOM-BYTES.SUBJECT`, so a listing gives the order, the sizes and the
subjects. Its content never changes.
"""

import json
import os
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

if sys.platform != "win32":
    import fcntl

Record: TypeAlias = dict[str, Any]

DRAFT = ".draft"

#: The files that this process has claimed, each with the descriptor that holds its lock.
_claims: dict[Path, int | None] = {}


def name_for(subject: str, size: int, made_at_ns: int | None = None) -> str:
    return f"{made_at_ns or time.time_ns():020}-{uuid.uuid4().hex[:12]}-{size}.{subject}"


def records_in(content: bytes) -> list[Record]:
    """Raises `ValueError` if the content is damaged. A single record may stand without a list."""
    found = json.loads(content)
    records = found if isinstance(found, list) else [found]
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("It holds something other than records.")
    return records


class SpoolItem:
    def __init__(self, name: str) -> None:
        self.name = name
        stem, _, self.subject = name.partition(".")
        self.size = int(stem.rpartition("-")[2])

    def read(self) -> list[Record]:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def claim(self) -> bool:
        """Keep others from sending the item, until `release` or the end of this process."""
        return True

    def release(self) -> None:
        """Give up the claim. Safe to repeat."""


class MemoryItem(SpoolItem):
    def __init__(self, name: str, content: bytes, home: dict[str, "MemoryItem"]) -> None:
        super().__init__(name)
        self._content, self._home = content, home
        home[name] = self

    def read(self) -> list[Record]:
        return records_in(self._content)

    def remove(self) -> None:
        self._home.pop(self.name, None)


class FileItem(SpoolItem):
    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(name)
        self._folder, self._is_claimed = folder, False

    @property
    def path(self) -> Path:
        return self._folder / self.name

    def write(self, content: bytes) -> None:
        """Write the file atomically: synced, claimed, and private to its owner.

        Raises `OSError`.
        """
        draft = self._folder / f"{self.name}{DRAFT}"
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _claims[self.path], self._is_claimed = _lock(draft), True
            draft.replace(self.path)
        except OSError:
            self.release()
            draft.unlink(missing_ok=True)
            raise
        with suppress(OSError):  # Not every file system can sync a folder.
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def read(self) -> list[Record]:
        return records_in(self.path.read_bytes())

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
        self.release()

    def claim(self) -> bool:
        if not self._is_claimed and self.path not in _claims:
            with suppress(BlockingIOError):
                _claims[self.path], self._is_claimed = _lock(self.path), True
        return self._is_claimed

    def release(self) -> None:
        if self._is_claimed:
            self._is_claimed = False
            if (descriptor := _claims.pop(self.path, None)) is not None:
                os.close(descriptor)


def _lock(path: Path) -> int | None:
    """Raises `BlockingIOError` if another process has the lock.

    Where there are no locks, two processes may send one item. The desk then stores it once.
    """
    if sys.platform == "win32":
        return None
    descriptor = os.open(path, os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            raise
        return None
    return descriptor


def _drop_the_parents_claims() -> None:
    """A child that kept the descriptors open would keep the files locked."""
    while _claims:
        if (descriptor := _claims.popitem()[1]) is not None:
            os.close(descriptor)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_the_parents_claims)
