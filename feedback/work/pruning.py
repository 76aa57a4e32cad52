"""Forgetting finished outbox rows, which would otherwise pile up without end."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from feedback.db.fields import first_id_at
from feedback.db.transactions import atomic_write
from feedback.work.draining import stopping
from feedback.work.models import Job

KEPT_FOR = timedelta(days=30)
ROWS_AT_A_TIME = 200

_MOST_TRANSACTIONS = 250
#: The pause between two transactions, so that SQLite's other writers get their turn.
_PAUSE_SECONDS = 0.02


def finished_jobs() -> QuerySet[Job]:
    """A failed job is not among them: it stays until someone retries or dismisses it."""
    limit = timezone.now() - KEPT_FOR
    return Job.objects.filter(
        id__lt=first_id_at(limit),
        finished_at__lt=limit,
        state__in=(Job.State.DONE, Job.State.DISMISSED),
    )


def prune(rows: QuerySet[Any]) -> None:
    """Delete rows in short transactions, for a few seconds. The next call deletes the rest."""
    for _ in range(_MOST_TRANSACTIONS):
        if ids := list(rows.values_list("pk", flat=True)[:ROWS_AT_A_TIME]):
            with atomic_write():
                rows.filter(pk__in=ids).delete()
        if len(ids) < ROWS_AT_A_TIME or stopping.wait(_PAUSE_SECONDS):
            return
