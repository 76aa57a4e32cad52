"""Keeping what was erased from coming back with the next import of its file."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from feedback.db.transactions import atomic_write
from feedback.domain.actors import Via
from feedback.log.models import Entry
from feedback.log.restores import REPLACED, counted
from feedback.log.writing import Log
from feedback.records.erasure.hooks import ErasureStep
from feedback.records.models import Event
from feedback.transfer.models import ErasedRow


def remember_erased(log: Log, step: ErasureStep) -> None:
    imported = Entry.objects.filter(
        about__in=step.events, type="feedback.received", via=Via.IMPORT.value
    )
    keys = Event.objects.filter(pk__in=imported.values("about")).values_list("idempotency_key")
    rows = [ErasedRow(ErasedRow.id_for(log.actor.project_id, key)) for (key,) in keys if key]
    ErasedRow.objects.bulk_create(rows, ignore_conflicts=True)


def reapply_erasures() -> Iterator[str]:
    """After a restore, remember the rows that were both imported and erased since the backup."""
    ids = ErasedRow.objects.values_list("pk", flat=True)
    missed = set(ids.using(REPLACED)) - set(ids)
    with atomic_write():
        ErasedRow.objects.bulk_create(map(ErasedRow, missed))
    yield from counted(len(missed), "Kept {} from being imported again.", "erased row")


def erased_keys_among(keys: Iterable[str | None], project_id: UUID) -> set[str]:
    by_id = {ErasedRow.id_for(project_id, key): key for key in keys if key}
    return {by_id[pk] for pk in ErasedRow.objects.in_bulk(by_id)}
