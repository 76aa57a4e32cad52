"""The operator's own projections. A job folds them, so their code never runs under the lock."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import F, QuerySet

from feedback.client.documents import compact
from feedback.client.errors import Conflict, Misconfigured, NotFound, Unavailable
from feedback.client.wire.base import Page, PageQuery
from feedback.client.wire.signals import ProjectedState, ProjectionStatus, StateQuery
from feedback.contracts import Projection, TryLater
from feedback.db.paging import page_by_offset
from feedback.db.transactions import atomic_write, snapshot
from feedback.domain.actors import Actor, Permission
from feedback.extensions import loading
from feedback.learning.models import Checkpoint, Signal, State
from feedback.learning.policy import CheckedName
from feedback.log.writing import Log, writing
from feedback.records.visibility import require_whole_project
from feedback.work import outbox
from feedback.work.models import Job

FOLD_JOB = "projection.fold"
SIGNALS_PER_CHUNK = 200


class _ProjectionError(Exception):
    """Names the signal and the error's type. The error's message could quote the signal."""


def _configured() -> dict[str, Projection]:
    return {projection.name: projection for projection in map(_load, settings.PROJECTIONS)}


def check_projections() -> None:
    for path in settings.PROJECTIONS:
        loading.check_call("PROJECTIONS", path, _load(path).fold, "state", "signal", sync=True)
    if len(_configured()) < len(set(settings.PROJECTIONS)):
        raise Misconfigured("FEEDBACK_PROJECTIONS: two have the same `name`. Give each its own.")


def _load(path: str) -> Projection:
    projection: Projection = loading.load("PROJECTIONS", path, "name", "accepts", "key", "fold")
    return projection


def queue_folding(log: Log) -> None:
    """A job that has not started needs no twin: it takes the lock first, and so sees this write."""
    for name in _configured():
        ordering_key = f"projection:{name}"
        waiting = Job.objects.filter(
            state=Job.State.PENDING,
            ordering_key=ordering_key,
            project=log.actor.project_id,
            lease_token=0,
        )
        if not waiting.exists():
            about, payload = log.actor.project_id, {"name": name}
            outbox.enqueue(log, FOLD_JOB, about=about, payload=payload, ordering_key=ordering_key)


def start_over(log: Log, *, forget: bool = False) -> None:
    """Refold from the start, because a fold cannot be undone.

    The old states are shown meanwhile, unless `forget` is set.
    """
    checkpoints = Checkpoint.objects.filter(project=log.actor.project_id)
    if checkpoints.update(generation=F("generation") + 1, position=0) and forget:
        checkpoints.update(shown=None)
        State.objects.filter(checkpoint__in=checkpoints).delete()
    queue_folding(log)


def fold(job: Job) -> None:
    if projection := _configured().get(job.payload["name"]):
        try:
            _catch_up(job.project_id, projection)
        except _ProjectionError as fault:
            raise TryLater(str(fault)) from None


def rebuild(project_id: UUID) -> None:
    with writing(Actor.system(project_id)) as log:
        start_over(log)
    for projection in _configured().values():
        try:
            _catch_up(project_id, projection)
        except _ProjectionError as fault:
            raise Conflict(str(fault)) from None


def _unfolded(checkpoint: Checkpoint) -> QuerySet[Signal]:
    signals = Signal.objects.filter(project=checkpoint.project_id, is_counted=True)
    return signals.filter(position__gt=checkpoint.position).order_by("position")


def _catch_up(project_id: UUID, projection: Projection) -> None:
    with writing(Actor.system(project_id)):
        checkpoint, _ = Checkpoint.objects.get_or_create(
            project_id=project_id, name=projection.name
        )
    try:
        while not _fold_chunk(checkpoint, projection):
            checkpoint.refresh_from_db()
    except _ProjectionError as fault:
        with atomic_write():
            Checkpoint.objects.filter(pk=checkpoint.pk).update(error=str(fault))
        raise


def _fold_chunk(checkpoint: Checkpoint, projection: Projection) -> bool:
    """Returns whether it has caught up.

    The chunk is dropped if a restart or another worker has moved the checkpoint meanwhile.
    """
    signals = list(_unfolded(checkpoint).select_related("event")[:SIGNALS_PER_CHUNK])
    generation, is_last = checkpoint.generation, len(signals) < SIGNALS_PER_CHUNK
    states = State.objects.filter(checkpoint=checkpoint)
    folded = _folded(projection, signals, states.filter(generation=generation))
    unchanged = Checkpoint.objects.filter(
        pk=checkpoint.pk, generation=generation, position=checkpoint.position
    )
    with atomic_write():
        if not unchanged.update(
            position=signals[-1].position if signals else checkpoint.position,
            shown=generation if is_last else checkpoint.shown,
            error=None,
        ):
            return False
        State.objects.bulk_create(
            [
                State(checkpoint=checkpoint, generation=generation, key=key, state=state)
                for key, state in folded.items()
            ],
            update_conflicts=True,
            unique_fields=("checkpoint", "generation", "key"),
            update_fields=("state",),
        )
        if is_last and checkpoint.shown != generation:
            states.filter(generation__lt=generation).delete()
    return is_last


def _folded(
    projection: Projection, signals: Sequence[Signal], stored: QuerySet[State]
) -> dict[str, Any]:
    states: dict[str, Any] = {}
    for signal in signals:
        given = signal.as_wire().model_dump(mode="json")
        with _reporting_errors(projection, signal):
            if not projection.accepts(given):
                continue
            key = CheckedName(name=projection.key(given)).name
        if key not in states:
            states[key] = stored.filter(key=key).values_list("state", flat=True).first()
        with _reporting_errors(projection, signal):
            # Each state goes through JSON, so that the result does not depend on where a chunk
            # ends.
            states[key] = json.loads(compact(projection.fold(states[key], given)).encode())
    return states


@contextmanager
def _reporting_errors(projection: Projection, signal: Signal) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _ProjectionError(
            f"The projection {projection.name} stopped at signal {signal.id} with "
            f"{type(error).__name__}. Its keys must be identifiers, and its states JSON."
        ) from None


def statuses(query: PageQuery, *, actor: Actor) -> Page[ProjectionStatus]:
    actor.require(Permission.READ)
    require_whole_project(actor, "Projections")
    return page_by_offset(sorted(_configured()), query, lambda n: _status(_checkpoint(n, actor)))


def _checkpoint(name: str, actor: Actor) -> Checkpoint:
    found = Checkpoint.objects.filter(project=actor.project_id, name=name).first()
    return found or Checkpoint(project_id=actor.project_id, name=name)


def _status(checkpoint: Checkpoint) -> ProjectionStatus:
    is_rebuilding = checkpoint.generation not in {0, checkpoint.shown}
    return ProjectionStatus(
        name=checkpoint.name,
        position=checkpoint.position,
        is_current=not is_rebuilding and not _unfolded(checkpoint).exists(),
        is_rebuilding=is_rebuilding,
        error=checkpoint.error,
    )


def states(name: str, query: StateQuery, *, actor: Actor) -> Page[ProjectedState]:
    """The states in order of key. A rebuild's states are not shown until it has finished."""
    actor.require(Permission.READ)
    require_whole_project(actor, "Projections")
    if name not in _configured():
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
