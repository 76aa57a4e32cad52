"""Where items wait: `FEEDBACK_SPOOL_DIR/DESK/SECRET/`, named by digests of the URL and the secret.

The folder says whose an item is. Another secret's folder is read only once the desk has said that
both secrets belong to one key.
"""

import logging
import os
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import pydantic_core

from feedback.client.connection import Address
from feedback.client.documents import digest_of
from feedback.client.spool.items import (
    DRAFT,
    FileItem,
    MemoryItem,
    Record,
    SpoolItem,
    name_for,
    records_in,
)
from feedback.client.wire.keys import fingerprint_of_secret

logger = logging.getLogger(__name__)

EVENTS, PROVENANCE, THREADS = "events", "provenance", "threads"

#: Added to the subject of an item that is kept for a person to look at, and is not sent again.
REFUSED = ".refused"

#: This limit applies separately to events, to provenance, and to the refused items of each.
MOST_BYTES_ON_DISK = 256 * 1024 * 1024
MOST_BYTES_IN_MEMORY = 32 * 1024 * 1024
_LEAST_BYTES_A_FILE = 4096
_DRAFTS_LAST_SECONDS = 3600
_DEFAULT_ROOT = "~/.feedback-desk/spool"
_ITEM_NAME = re.compile(r"\d+-[0-9a-f]+-\d+\..+")


def thread_subject(graph: str, thread_id: str | None = None) -> str:
    """A thread's subject.

    Without a thread, the prefix of the subjects of all the graph's threads.
    """
    thread = "" if thread_id is None else digest_of(thread_id)[:20]
    return f"{THREADS}-{digest_of(graph)[:20]}-{thread}"


def _root() -> Path:
    try:
        return Path(os.environ.get("FEEDBACK_SPOOL_DIR") or _DEFAULT_ROOT).expanduser()
    except RuntimeError:  # This user has no home, as in many containers. Writes will say so.
        return Path(os.devnull)


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 - a path for each name costs ten times as much
    except OSError:
        return []


class Spool:
    """One key's items for one desk. A desk within this process has no address, and no folder."""

    def __init__(self, address: Address | None) -> None:
        self.address = address
        self._in_memory: dict[str, MemoryItem] = {}
        self._desk = digest_of(address.url)[:16] if address else ""
        self._secret = fingerprint_of_secret(address.api_key) if address else ""
        #: By fingerprint, whether a secret is this key's.
        self._is_ours = {self._secret: True} if address else {}

    @property
    def folder(self) -> Path:
        return _root() / self._desk / self._secret

    def made_folder(self) -> Path:
        folder = self.folder
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def write(self, subject: str, records: Sequence[Record]) -> FileItem:
        """A new file, which the caller must release. Raises `OSError`."""
        content = pydantic_core.to_json(records, inf_nan_mode="strings")
        item = FileItem(self.made_folder(), name_for(subject, len(content)))
        item.write(content)
        return item

    def remember(self, subject: str, records: Sequence[Record]) -> SpoolItem | None:
        """A new item in memory, or None if there is no room."""
        if sum(item.size for item in self.in_memory()) >= MOST_BYTES_IN_MEMORY:
            return None
        content = pydantic_core.to_json(records, inf_nan_mode="strings")
        return MemoryItem(name_for(subject, len(content)), content, self._in_memory)

    def in_memory(self) -> list[SpoolItem]:
        return list(self._in_memory.values())

    def waiting(self, subjects: str | tuple[str, ...]) -> list[SpoolItem]:
        """The items whose subject starts with one of these prefixes, oldest first."""
        found = [
            item
            for item in (*self.in_memory(), *self._files())
            if item.subject.startswith(subjects) and "." not in item.subject
        ]
        return sorted(found, key=lambda item: item.name)

    def unknown_secrets(self) -> list[str]:
        """The fingerprints of secrets that have items for this desk, and may belong to this key."""
        desk = self.folder.parent
        found = _names_in(desk) if self.address else []
        return [name for name in found if name not in self._is_ours and _names_in(desk / name)]

    def note_owners(self, secrets: Collection[str], *, ours: Collection[str]) -> None:
        self._is_ours = self._is_ours | {secret: secret in ours for secret in secrets}

    def trim(self) -> int:
        """Drop the oldest items that are past the limit, and count them. Threads have no limit."""
        dropped, sizes = 0, dict[str, int]()
        for item in sorted(self._files(), key=lambda item: item.name, reverse=True):
            size = sizes.get(item.subject, 0)
            sizes[item.subject] = size + max(item.size, _LEAST_BYTES_A_FILE)
            with suppress(OSError):
                if item.subject.endswith(DRAFT):
                    if item.path.stat().st_mtime < time.time() - _DRAFTS_LAST_SECONDS:
                        item.remove()  # Its writer died.
                elif size >= MOST_BYTES_ON_DISK and not item.subject.startswith(THREADS):
                    item.remove()
                    dropped += 1
        return dropped

    def _files(self) -> list[FileItem]:
        folders = [self.folder.parent / secret for secret, ours in self._is_ours.items() if ours]
        return [
            FileItem(folder, name)
            for folder in folders
            for name in _names_in(folder)
            if _ITEM_NAME.fullmatch(name)
        ]


def migrate(spool: Spool, graph: str | None = None) -> None:
    """Move in what release 0.1 spooled: events and provenance or, given a graph, its threads.

    That release had a folder for each purpose, named by a digest, so a graph's folder can be found
    only from the graph's name. Each file moves by one rename and keeps its content, so a crash or a
    second process does no harm.
    """
    if (address := spool.address) is None:
        return
    for purpose in [["threads", graph]] if graph else [[EVENTS], [PROVENANCE]]:
        folder = _root() / digest_of([address.url, address.api_key, *purpose])[:32]
        try:
            for name in _names_in(folder):
                if name.endswith((".events", ".json")):
                    _move(folder / name, spool, purpose[0], graph)
        except OSError as error:
            logger.warning("The spool in %s cannot be moved, so it is not sent: %s", folder, error)


def _move(path: Path, spool: Spool, subject: str, graph: str | None) -> None:
    with suppress(FileNotFoundError):  # Another process has just moved it.
        if graph:
            subject = thread_subject(graph, _thread_in(path))
        found = path.stat()
        path.rename(spool.made_folder() / name_for(subject, found.st_size, found.st_mtime_ns))


def _thread_in(path: Path) -> str:
    """The thread that a note names. A damaged note is moved too, and the sender reports it."""
    try:
        return str(records_in(path.read_bytes())[0]["thread_id"])
    except (ValueError, LookupError):
        return path.name
