"""A project's policy on signals: rules, actions, artifact types, phrase lists and watch list."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import AfterValidator, Field

from feedback.client.documents import canonical
from feedback.client.errors import Invalid, NotFound
from feedback.client.wire.base import Identifier, Text, Wire
from feedback.domain.actors import Actor, Permission
from feedback.domain.edits import DEFAULT_LEXICON, Lexicon, phrase_key
from feedback.domain.signals import SignalAction
from feedback.learning.models import Definition, Signal
from feedback.log.models import Entry
from feedback.log.replay import story

SETTINGS_NAME = "settings"
MOST_WATCHED = 100


@lru_cache(maxsize=16)
def _lexicon(lists: str) -> Lexicon:
    return DEFAULT_LEXICON.replacing(json.loads(lists))


def _check_lists(lists: dict[str, list[str]]) -> dict[str, list[str]]:
    _lexicon(canonical(lists))
    return lists


def _check_phrase(phrase: str) -> str:
    if not phrase_key(phrase):
        raise ValueError("must hold a word")
    return phrase.strip()


def _once_each(phrases: list[str]) -> list[str]:
    """Keeps the first of any spellings that match the same words."""
    first: dict[str, str] = {}
    for phrase in phrases:
        first.setdefault(phrase_key(phrase), phrase)
    return list(first.values())


_Phrase = Annotated[Identifier, AfterValidator(_check_phrase)]


class ArtifactType(Wire):
    description: Text = Field(default="", max_length=1000)


class LearningSettings(Wire):
    refuse_unknown_artifact_types: bool = Field(default=False, strict=True)
    watch_list: Annotated[list[_Phrase], AfterValidator(_once_each)] = Field(
        default=[], max_length=MOST_WATCHED, description="Phrases whose removal is always counted."
    )
    phrase_lists: Annotated[dict[Identifier, list[Text]], AfterValidator(_check_lists)] = Field(
        default={}, description="Each takes the place of the labeler's list of that name."
    )

    @property
    def lexicon(self) -> Lexicon:
        return _lexicon(canonical(self.phrase_lists))


@dataclass(frozen=True)
class Vocabulary:
    """All that is needed to check and label signals, before the lock is taken."""

    actions: dict[str, SignalAction]
    artifact_types: list[str]
    settings: LearningSettings

    @classmethod
    def of(cls, project_id: UUID) -> Self:
        bodies: dict[str, dict[str, Any]] = {kind: {} for kind in Definition.Kind.values}
        for each in Definition.objects.of(project_id).exclude(kind=Definition.Kind.RULE):
            bodies[each.kind][each.name] = each.body
        return cls(
            {n: SignalAction.from_reply(b) for n, b in bodies[Definition.Kind.ACTION].items()},
            sorted(bodies[Definition.Kind.ARTIFACT_TYPE]),
            LearningSettings.from_reply(bodies[Definition.Kind.SETTINGS].get(SETTINGS_NAME, {})),
        )

    def check_artifact_type(self, name: str) -> None:
        if self.settings.refuse_unknown_artifact_types and name not in self.artifact_types:
            known = ", ".join(self.artifact_types) or "it has none yet"
            raise Invalid.field("artifact_type", f"must be one of this project's types: {known}")


class CheckedName(Wire):
    name: Identifier


def settings_of(actor: Actor) -> LearningSettings:
    actor.require(Permission.AUDIT)
    return Vocabulary.of(actor.project_id).settings


def definitions_of(kind: Definition.Kind, *, actor: Actor) -> list[Definition]:
    actor.require(Permission.AUDIT)
    found = Definition.objects.of(actor.project_id).filter(kind=kind)
    return sorted(found, key=lambda definition: definition.name)


def find_definition(kind: Definition.Kind, name: str, *, actor: Actor) -> Definition:
    for definition in definitions_of(kind, actor=actor):
        if definition.name == name:
            return definition
    raise NotFound(f"There is no {kind.label} named {name[:300]!r}.")


@dataclass(frozen=True)
class Watched:
    phrase: str
    #: The position of the entry that last put it on the list.
    since: int
    #: Each spelling that the phrase has had since then. A signal holds the spelling of its time.
    spellings: frozenset[str]


def watched_in(project_id: UUID) -> Mapping[str, Watched]:
    """The watched phrases by `phrase_key`, in the list's order.

    Their history comes from the log.
    """
    settings = Definition.objects.of(project_id).filter(kind=Definition.Kind.SETTINGS)
    saves = Entry.objects.filter(about__in=settings.values("pk")).order_by("-position")
    last = saves.values_list("about", "id").first()
    return _watch_list_after(*last) if last else {}


@lru_cache(maxsize=64)
def _watch_list_after(settings_id: UUID, last_entry_id: UUID) -> Mapping[str, Watched]:
    """`last_entry_id` is only there to key the cache."""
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
