"""A project's sources, and what each has recorded."""

from collections.abc import Collection
from uuid import UUID

from feedback.client.errors import NotFound
from feedback.domain.actors import Actor, Permission
from feedback.learning.models import Signal
from feedback.log.models import Entry
from feedback.sources.models import Source, SourceQuerySet


def sources_of(actor: Actor) -> SourceQuerySet:
    actor.require(Permission.AUDIT)
    return Source.objects.stored().filter(project=actor.project_id).order_by("name")


def find_source(name: str, *, actor: Actor) -> Source:
    sources = sources_of(actor)
    source = sources.filter(name=name).first() if name.isprintable() else None
    if source is None:
        raise NotFound("There is no such source.")
    return source


def source_names(ids: Collection[str]) -> dict[str, str]:
    return {s.as_actor().id: f"{s.name} (source)" for s in Source.objects.filter(pk__in=ids)}


def was_recorded_by(actor: Actor, signal_id: UUID) -> bool:
    signal = Signal.objects.filter(project=actor.project_id, pk=signal_id)
    entry = Entry.objects.filter(project=actor.project_id, position__in=signal.values("position"))
    return entry.filter(actor=actor.id).exists()
