"""Taking users' text out of the log, while its chain still verifies.

An entry's content and salt are deleted, and a stand-in takes their place. A later entry of the same
story vouches for the stand-in's digest, so nothing else can pass for an erasure.
"""

import json
from collections.abc import Callable, Mapping
from uuid import UUID

from feedback.log.chain import Sealed
from feedback.log.models import Content, Entry
from feedback.log.registry import Data
from feedback.log.replay import (
    Ledger,
    blank_for,
    stored_data,
    stories,
    story_entries,
    write_over_tables,
)
from feedback.log.writing import Log

#: The entry type for erasing part of a story. The types of other erasures end in `.erased` too.
PARTLY_ERASED = "content.erased"
#: What is shown where text was.
ERASED = "Erased"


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
