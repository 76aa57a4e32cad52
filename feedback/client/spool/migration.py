"""Moving in what release 0.1 spooled, in a folder for each purpose.

Each file moves by one rename and keeps its content, so a crash or a second process does no harm.
"""

import logging
from contextlib import suppress
from pathlib import Path

from feedback.client.documents import digest_of
from feedback.client.spool.folders import EVENTS, PROVENANCE, Spool, names_in, root, thread_subject
from feedback.client.spool.items import name_for, records_in

logger = logging.getLogger(__name__)


def migrate(spool: Spool, graph: str | None = None) -> None:
    """Events and provenance or, given a graph, its threads: a folder's name is only a digest."""
    if (address := spool.address) is None:
        return
    for purpose in [["threads", graph]] if graph else [[EVENTS], [PROVENANCE]]:
        folder = root() / digest_of([address.url, address.api_key, *purpose])[:32]
        try:
            for name in names_in(folder):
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
    """A damaged note moves too, and the sender says what is wrong with it."""
    try:
        return str(records_in(path.read_bytes())[0]["thread_id"])
    except (ValueError, LookupError):
        return path.name
