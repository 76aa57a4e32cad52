"""The watch list as the log tells it: since when each phrase has been on it, and how spelt."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from feedback.domain.edits import phrase_key
from feedback.learning.models import Definition, Signal
from feedback.log.models import Entry
from feedback.log.replay import story


@dataclass(frozen=True)
class Watched:
    phrase: str
    #: The position of the entry that last put it on the list.
    since: int
    #: All that it has had since then. A signal holds the one of its time.
    spellings: frozenset[str]


def watched_in(project_id: UUID) -> Mapping[str, Watched]:
    """By `phrase_key`, in the list's order."""
    settings = Definition.objects.of(project_id).filter(kind=Definition.Kind.SETTINGS)
    saves = Entry.objects.filter(about__in=settings.values("pk")).order_by("-position")
    last = saves.values_list("about", "id").first()
    return _after(*last) if last else {}


@lru_cache(maxsize=64)
def _after(settings_id: UUID, last_entry_id: UUID) -> Mapping[str, Watched]:
    watched: dict[str, Watched] = {}
    for save in story(settings_id):
        earlier, watched = watched, {}
        for phrase in save.data["body"]["watch_list"]:
            key = phrase_key(phrase)
            known = (
                watched.get(key) or earlier.get(key) or Watched(phrase, save.position, frozenset())
            )
            shown = known.phrase if key in watched else phrase
            watched[key] = Watched(shown, known.since, known.spellings | {phrase})
    return watched


def removed_while_watched(signal: Signal, watched: Mapping[str, Watched]) -> set[str]:
    keys = map(phrase_key, signal.watched_phrases)
    return {key for key in keys if key in watched and watched[key].since < signal.position}
