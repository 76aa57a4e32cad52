"""The operator's own projections."""

from feedback.client.errors import NotFound, Unavailable
from feedback.client.wire.base import Page, PageQuery
from feedback.client.wire.signals import ProjectedState, ProjectionStatus, StateQuery
from feedback.db.paging import page_by_offset
from feedback.db.transactions import snapshot
from feedback.domain.actors import Actor, Permission
from feedback.learning.models import Checkpoint, State
from feedback.learning.projections.custom import configured, unfolded
from feedback.records.visibility import require_whole_project


def statuses(query: PageQuery, *, actor: Actor) -> Page[ProjectionStatus]:
    actor.require(Permission.READ)
    require_whole_project(actor, "Projections")
    return page_by_offset(sorted(configured()), query, lambda n: _status(_checkpoint(n, actor)))


def _checkpoint(name: str, actor: Actor) -> Checkpoint:
    found = Checkpoint.objects.filter(project=actor.project_id, name=name).first()
    return found or Checkpoint(project_id=actor.project_id, name=name)


def _status(checkpoint: Checkpoint) -> ProjectionStatus:
    is_rebuilding = checkpoint.generation not in {0, checkpoint.shown}
    return ProjectionStatus(
        name=checkpoint.name,
        position=checkpoint.position,
        is_current=not is_rebuilding and not unfolded(checkpoint).exists(),
        is_rebuilding=is_rebuilding,
        error=checkpoint.error,
    )


def states(name: str, query: StateQuery, *, actor: Actor) -> Page[ProjectedState]:
    """By key. Never those of a rebuild that is under way."""
    actor.require(Permission.READ)
    require_whole_project(actor, "Projections")
    if name not in configured():
        raise NotFound(f"There is no projection named {name[:300]!r}.")
    with snapshot():
        checkpoint = _checkpoint(name, actor)
        if checkpoint.shown is None and not _status(checkpoint).is_current:
            detail = checkpoint.error or f"The projection {name} is being built. Ask again soon."
            raise Unavailable(detail, retry_after=1)
        found = State.objects.filter(
            checkpoint=checkpoint.pk,
            generation=checkpoint.shown or 0,
            **query.model_dump(include={"key"}, exclude_none=True),
        )
        return page_by_offset(
            found.order_by("key"), query, lambda row: ProjectedState(key=row.key, state=row.state)
        )
