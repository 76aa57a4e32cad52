"""Taking users' text out of the log, while its chain still verifies.

An entry's content and salt are deleted, and a stand-in takes their place. A later entry of the same
story vouches for the stand-in's digest, so nothing else can pass for an erasure.
"""

import json
from collections.abc import Callable, Mapping
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

from feedback.domain.actors import Actor
from feedback.log import outbox
from feedback.log.chain import Sealed
from feedback.log.models import Content, Entry, Job
from feedback.log.queries import stories, story_entries
from feedback.log.registry import Data
from feedback.log.replay import Ledger, stored_data, write_over_tables
from feedback.log.upcasting import blank_for
from feedback.log.writing import Log, writing

#: An erasure of a part of any story. Others, such as a whole event's, end in `.erased` too.
PARTLY_ERASED = "content.erased"
SHRED_JOB = "erasure.shred"
#: What is shown where text was.
ERASED = "Erased"

_READERS_PATIENCE_MS = 100


def vouched_for(entry: Entry) -> dict[int, str]:
    """The digests of the stand-ins that an entry put in place, by position."""
    if not entry.type.endswith(".erased"):
        return {}
    return {int(position): d for position, d in json.loads(entry.facts)["stand_ins"].items()}


def blanked(entry: Entry) -> Data:
    blank = blank_for(entry.type, entry.version)
    return blank(stored_data(entry)) if blank else {}


def erase_story(
    log: Log,
    about: UUID,
    what_remains: Callable[[Entry], Data],
    *,
    entry_type: str = PARTLY_ERASED,
    facts: Mapping[str, object] | None = None,
) -> bool:
    """Replace a story's contents, and its rows with what it then says. False if nothing went."""
    log.flush()
    remains = {entry: what_remains(entry) for entry in story_entries([about])}
    stand_ins = {
        entry: Sealed.of(content)
        for entry, content in remains.items()
        if content != json.loads(entry.content.body)
    }
    if not stand_ins:
        return False
    Content.objects.filter(entry__in=stand_ins).delete()
    Content.objects.bulk_create(
        Content(entry=entry, salt=sealed.salt, body=sealed.body)
        for entry, sealed in stand_ins.items()
    )
    digests = {str(entry.position): sealed.digest for entry, sealed in stand_ins.items()}
    log.append(entry_type, about=about, facts={**(facts or {}), "stand_ins": digests})
    log.flush()
    write_over_tables(Ledger.of(stories([about])))
    return True


def overwrite_what_is_deleted(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Always, because any update can leave a copy of a row in a free page."""
    if connection.vendor == "sqlite":
        connection.connection.execute("PRAGMA secure_delete=ON")


def shred(project_id: UUID) -> None:
    """Leave nothing of what was erased in SQLite's write-ahead log: now, or once readers let us."""
    if not _empty_write_ahead_log():
        with writing(Actor.system(project_id)) as log:
            outbox.enqueue(log, SHRED_JOB, about=project_id)


def shred_later(job: Job) -> None:
    if not _empty_write_ahead_log():
        raise outbox.NotYet(5)


def _empty_write_ahead_log() -> bool:
    if connection.vendor != "sqlite":
        return True
    # Writers wait for as long as this waits for readers.
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA busy_timeout={_READERS_PATIENCE_MS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not cursor.fetchone()[0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout={round(settings.LOCK_TIMEOUT_SECONDS * 1000)}")
