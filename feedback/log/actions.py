import re
from collections.abc import Mapping
from datetime import date
from uuid import UUID

from django.db import IntegrityError

from feedback.client.errors import Invalid
from feedback.db.fields import new_id
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.log.models import Head, Project
from feedback.log.writing import writing

EXPORTED = "project.exported"
_SLUG = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")


def ensure_project(slug: str) -> Project:
    """The project of this name, made now if there is none."""
    if not _SLUG.fullmatch(slug):
        cause = "must be up to 63 lower-case letters, digits, hyphens or underscores"
        raise Invalid.field("project", cause)
    try:
        return Project.objects.filter(slug=slug).first() or _create_project(slug)
    except IntegrityError:  # Another process made it first.
        return Project.objects.get(slug=slug)


def _create_project(slug: str) -> Project:
    with atomic_write():
        project = Project.objects.create(slug=slug)
        Head.objects.create(project=project)
        with writing(Actor.operator(project.id)) as log:
            facts, content = {"id": project.id}, {"slug": slug}
            log.append("project.created", about=project.id, facts=facts, content=content)
    return project


def record_export(
    what: str, file_format: str, filters: Mapping[str, object], *, actor: Actor
) -> None:
    """Call it before the first byte: nothing may leave in bulk that the log does not tell of.

    Of a filter that a user worded, such as a subject's id, only the name is kept. It belongs to no
    event, so no erasure would reach it.
    """
    kept = {
        name: value if isinstance(value, date | UUID) else None for name, value in filters.items()
    }
    with writing(actor) as log:
        facts = {"what": what, "format": file_format, "filters": kept}
        log.append(EXPORTED, about=new_id(), facts=facts)
