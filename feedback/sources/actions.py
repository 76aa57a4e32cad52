"""Adding, changing and removing sources."""

from dataclasses import dataclass, field
from datetime import timedelta

from feedback.client.errors import Invalid
from feedback.domain.actors import Actor, Permission
from feedback.domain.signals import BUILT_IN_ACTIONS
from feedback.learning.policy import Vocabulary
from feedback.log.writing import Log, writing
from feedback.sources.models import Source
from feedback.sources.queries import find_source, sources_of
from feedback.sources.signing import has_secret, new_secret, seal_secret
from feedback.sources.wire import SignalDefaults, SourceDraft, SourceName, SourceRotation

MOST_SOURCES = 100

_SECRETS = ("sealed_secret", "sealed_old_secret")


@dataclass(frozen=True)
class SavedSource:
    source: Source
    #: The secret, if the desk has just made it. It is shown only this once.
    secret: str | None = field(default=None, repr=False)


def save_source(name: str, draft: SourceDraft, *, actor: Actor) -> SavedSource:
    """Store a source, or change the defaults of the one with that name."""
    actor.require(Permission.MANAGE)
    SourceName.from_input({"name": name})
    _check_defaults(draft.defaults, Vocabulary.of(actor.project_id))
    defaults = draft.defaults.model_dump(exclude_none=True)
    new = Source(project_id=actor.project_id, name=name, defaults=defaults)
    secret = draft.secret or new_secret()
    new.sealed_secret = seal_secret(new, secret)
    with writing(actor) as log:
        if stored := sources_of(actor).filter(name=name).first():
            if draft.secret and not has_secret(stored, draft.secret):
                raise Invalid.field("secret", "can be changed only by rotating it")
            _change_defaults(log, stored, defaults)
            return SavedSource(stored)
        if sources_of(actor).count() >= MOST_SOURCES:
            raise Invalid.field("name", f"would be one more than {MOST_SOURCES} sources")
        new.save(force_insert=True)
        content = {"name": name, "defaults": defaults}
        log.append("source.added", about=new.id, facts={"id": new.id}, content=content)
    return SavedSource(new, None if draft.secret else secret)


def _check_defaults(defaults: SignalDefaults, vocabulary: Vocabulary) -> None:
    """A misspelt default would otherwise make the desk refuse every message."""
    actions = [*BUILT_IN_ACTIONS, *sorted(vocabulary.actions)]
    if defaults.action is not None and defaults.action not in actions:
        raise Invalid.field("defaults.action", f"must be one of {', '.join(actions)}")
    try:
        if defaults.artifact_type is not None:
            vocabulary.check_artifact_type(defaults.artifact_type)
    except Invalid as error:
        raise error.under("defaults") from None


def _change_defaults(log: Log, source: Source, defaults: dict[str, object]) -> None:
    if defaults != source.defaults:
        source.defaults = defaults
        source.save(update_fields=("defaults",))
        content = {"defaults": defaults}
        log.append("source.changed", about=source.id, facts={"id": source.id}, content=content)


def rotate_secret(name: str, rotation: SourceRotation, *, actor: Actor) -> SavedSource:
    """Make a new secret. The old secret is accepted too, while the sender switches to it."""
    actor.require(Permission.MANAGE)
    secret, overlap = rotation.secret or new_secret(), timedelta(seconds=rotation.overlap)
    with writing(actor) as log:
        source = find_source(name, actor=actor)
        if has_secret(source, secret):  # A repeat would cut the true old secret's overlap short.
            raise Invalid.field("secret", "is this source's secret already")
        source.sealed_old_secret = source.sealed_secret if overlap else None
        source.sealed_secret = seal_secret(source, secret)
        source.overlap_ends_at = log.now + overlap if overlap else None
        source.save(update_fields=(*_SECRETS, "overlap_ends_at"))
        facts = {"id": source.id, "overlap_ends_at": source.overlap_ends_at}
        log.append("source.rotated", about=source.id, facts=facts)
    return SavedSource(source, None if rotation.secret else secret)


def remove_source(name: str, *, actor: Actor) -> Source:
    """Forget the source's secrets. Its signals stay."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        source = find_source(name, actor=actor)
        source.removed_at = log.now
        source.sealed_secret = source.sealed_old_secret = source.refusal = None
        source.save(update_fields=(*_SECRETS, "refusal", "removed_at"))
        log.append("source.removed", about=source.id, facts={"id": source.id})
    return source
